"""A set-up of the built-in agent: its prompt, its models and its guards."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairtrial.hashing import code_digest, digest
from fairtrial.runner.agents.ablation.applied import AppliedChanges
from fairtrial.runner.agents.ablation.changes import FileChanges
from fairtrial.runner.agents.built_in.guards.chaos import RateLimits
from fairtrial.runner.agents.built_in.guards.hooks import AgentState, Guard, session_random
from fairtrial.runner.agents.built_in.loop import Loop
from fairtrial.runner.agents.built_in.prompts import built_in_prompt
from fairtrial.runner.agents.built_in.simulated import DEFAULT_STEPS, SimulatedModel, draw_mistakes
from fairtrial.runner.agents.built_in.tools import Workbench
from fairtrial.runner.agents.protocol import Agent, Briefing, Ending
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Model
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import SIMULATED, ModelSpec
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task


@dataclass(frozen=True)
class BuiltInVariant:
    name: str
    prompt: str
    # The main model, then the cheap one if there is one. None is the simulated model.
    specs: tuple[ModelSpec | None, ...]
    guards: Mapping[str, type[Guard]]
    rate_limits: bool = False
    # A digest of the source of each guard that came from a plugin.
    plugin_code: tuple[str, ...] = ()
    changes: FileChanges = field(default_factory=FileChanges)
    runtime = None
    network = None

    @property
    def definition(self) -> Mapping[str, Any]:
        files = {"files": self.changes.identity} if self.changes.placed else {}
        return files | {
            "kind": "built-in",
            "models": [spec.identity if spec else SIMULATED for spec in self.specs],
            "prompt": digest(self.prompt),
            "guards": list(self.guards),
            "rate_limits": self.rate_limits,
            "plugins": list(self.plugin_code),
        }

    @property
    def simulated(self) -> bool:
        return None in self.specs

    @property
    def needs_reference(self) -> bool:
        return self.simulated

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [spec for spec in self.specs if spec]

    @property
    def code(self) -> str:
        """Covers only the guards that it uses, so editing another one does not change it."""
        here = Path(__file__).parent
        shared = ["variant.py", "loop.py", "tools.py", "checks.py", "guards/hooks.py", "in_sandbox"]
        shared += ["prompts/tools.json", "prompts/review.md", "prompts/general.md"]
        shared += ["simulated.py"] * self.simulated
        modules = {guard.__module__ for guard in self.guards.values()}
        built_in = sorted(name for name in modules if name.startswith("fairtrial."))
        files = (Path(str(sys.modules[name].__file__)) for name in built_in)
        return code_digest(*(here / name for name in shared), *files)

    def agent(self, briefing: Briefing) -> "BuiltInAgent":
        return BuiltInAgent(self, briefing)


class BuiltInAgent(Agent):
    def __init__(self, variant: BuiltInVariant, briefing: Briefing) -> None:
        super().__init__(briefing)
        self.variant = variant

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        variant, briefing = self.variant, self.briefing
        meter = (
            Meter(budget, RateLimits(briefing, budget)) if variant.rate_limits else Meter(budget)
        )
        main = cheap = self._model(variant.specs[0], meter)
        if variant.specs[-1] != variant.specs[0]:
            cheap = self._model(variant.specs[-1], meter)
        if variant.simulated and budget.max_steps == SessionLimits.max_steps:
            budget.max_steps = DEFAULT_STEPS
        tools = Workbench(sandbox, budget)
        prompt = variant.prompt
        if not task.is_coding and prompt == built_in_prompt("base"):
            prompt = built_in_prompt("general")
        session = AgentState(
            task, tools, budget, self.trace, briefing.seed, prompt, main, main, cheap
        )
        guards = [guard(name, session) for name, guard in variant.guards.items()]
        changes = AppliedChanges(variant.changes, task, sandbox)
        with changes.in_place():
            ending = Loop(session, guards, changes.watch).run()
        return replace(ending, effects=changes.effects())

    def _model(self, spec: ModelSpec | None, meter: Meter) -> Model:
        if spec:
            return self._connect(spec, meter)
        random = session_random(self.briefing.seed, meter.budget, SIMULATED)
        return SimulatedModel(self.briefing.reference, draw_mistakes(random), meter)
