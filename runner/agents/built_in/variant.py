"""A set-up of the built-in agent: its prompt, its models and its guards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fairtrial.hashing import digest
from fairtrial.runner.agents.built_in.guards.chaos import RateLimits
from fairtrial.runner.agents.built_in.guards.hooks import Guard, Session, session_random
from fairtrial.runner.agents.built_in.loop import Loop
from fairtrial.runner.agents.built_in.simulated import SimulatedModel, draw_mistakes
from fairtrial.runner.agents.built_in.tools import Workbench
from fairtrial.runner.agents.protocol import Briefing, Ending
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Model
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import SIMULATED, ModelSpec
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task


@dataclass(frozen=True)
class Harness:
    name: str
    prompt: str
    # The main model, then the cheap one if there is one. None is the simulated model.
    models: tuple[ModelSpec | None, ...]
    guards: Mapping[str, type[Guard]]
    rate_limits: bool = False
    # A digest of the source of each guard that came from a plugin.
    plugin_code: tuple[str, ...] = ()
    runtime = None

    @property
    def definition(self) -> Mapping[str, Any]:
        return {
            "kind": "built-in",
            "models": [spec.identity if spec else SIMULATED for spec in self.models],
            "prompt": digest(self.prompt),
            "guards": list(self.guards),
            "rate_limits": self.rate_limits,
            "plugins": list(self.plugin_code),
        }

    @property
    def simulated(self) -> bool:
        return None in self.models

    @property
    def needs_reference(self) -> bool:
        return self.simulated

    @property
    def paid_models(self) -> Sequence[str]:
        return [spec.name for spec in self.models if spec]

    def agent(self, briefing: Briefing) -> "BuiltInAgent":
        return BuiltInAgent(self, briefing)


@dataclass(frozen=True)
class BuiltInAgent:
    harness: Harness
    briefing: Briefing

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        harness, seed = self.harness, self.briefing.seed
        meter = Meter(budget, RateLimits(seed, budget)) if harness.rate_limits else Meter(budget)
        models = {spec: self._model(spec, meter) for spec in harness.models}
        main, cheap = models[harness.models[0]], models[harness.models[-1]]
        session = Session(
            task, Workbench(sandbox, budget), budget, seed, harness.prompt, main, main, cheap
        )
        return Loop(session, [guard(name, session) for name, guard in harness.guards.items()]).run()

    def _model(self, spec: ModelSpec | None, meter: Meter) -> Model:
        if spec is None:
            random = session_random(self.briefing.seed, meter.budget, SIMULATED)
            return SimulatedModel(self.briefing.reference, draw_mistakes(random), meter)
        from fairtrial.runner.models.provider import Provider
        from fairtrial.runner.models.remote import RemoteModel

        return RemoteModel(Provider(spec, meter))
