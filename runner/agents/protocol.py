"""What a session knows of an agent, and what an agent knows of its session."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fairtrial.images.environment import Runtime, RuntimeRecipe
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.connecting import connect
from fairtrial.runner.models.conversation import Model
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.replay import Replay, ReplayingModel
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.runner.store.trace import Trace
from fairtrial.suites.task import Reference, Task


@dataclass(frozen=True)
class Ending:
    """Why the agent ended (finished, steps, tokens, time, context, ...) and what it said last."""

    stop: str = "finished"
    output: str = ""
    # Whether each of the variant's changes took effect, and what the agent warned of.
    effects: Mapping[str, bool] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    # The rest is for `blame`. The fault is one that no later reply made up for.
    fault: Fault | None = None
    # The words of the error that ended it, if one did.
    detail: str = ""
    # It did its work without calling the model that it was offered.
    worked_alone: bool = False


@dataclass(frozen=True)
class Briefing:
    """What one session's agent is made from."""

    variant: "Variant"
    seed: int
    trace: Trace
    # Only a variant that sets `needs_reference` is given the reference solution.
    reference: Reference | None = None
    runtime: Runtime | None = None
    replay: Replay | None = None


class Agent(ABC):
    """Each session gets its own instance, which runs on the worker, outside the sandbox."""

    needs_model = False
    needs_reference = False

    def __init__(self, briefing: Briefing) -> None:
        self.briefing, self.trace = briefing, briefing.trace

    @abstractmethod
    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        """Raises InfrastructureError only for a fault that the agent cannot have caused.

        The session records the first `task` event and the `end` event.
        """

    def model(self, budget: Budget) -> Model:
        """The variant's model, metered against the budget, for a class that sets `needs_model`."""
        return self._connect(self.briefing.variant.models[0], Meter(budget))

    def _connect(self, spec: ModelSpec, meter: Meter) -> Model:
        live, replay = connect(spec, meter), self.briefing.replay
        return ReplayingModel(live, spec, meter.budget, replay) if replay else live


class Variant(Protocol):
    """Travels to remote workers by cloudpickle, so it holds content rather than paths."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> Mapping[str, Any]:
        """Its settings as JSON, without secrets."""

    @property
    def code(self) -> str:
        """A digest of the code that decides how its agent behaves."""

    @property
    def simulated(self) -> bool: ...

    @property
    def needs_reference(self) -> bool: ...

    @property
    def models(self) -> Sequence[ModelSpec]:
        """The real models that it calls, the main one first."""

    @property
    def runtime(self) -> RuntimeRecipe | None: ...

    @property
    def network(self) -> tuple[str, ...] | None:
        """`open`, `packages` or hosts, in place of what the task grants. It needs a runtime."""

    def agent(self, briefing: Briefing) -> Agent: ...


class Metric(Protocol):
    def __call__(self, row: Row, artifacts: Artifacts) -> float | None: ...


@dataclass(frozen=True)
class Lineup:
    """What a run compares, and what it measures beside the verdict."""

    variants: Mapping[str, Variant]
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    # In a factorial run, what each row of the design is on each task, by (task, row).
    by_task: Mapping[tuple[str, str], Variant] = field(default_factory=dict)

    def variant_for(self, key: SessionKey) -> Variant:
        return self.by_task.get((key.task, key.variant)) or self.variants[key.variant]

    @property
    def models(self) -> list[ModelSpec]:
        variants = (*self.variants.values(), *self.by_task.values())
        return [spec for variant in variants for spec in variant.models]

    @property
    def paid_models(self) -> set[str]:
        return {spec.name for spec in self.models}

    @property
    def called_from_workers(self) -> list[ModelSpec]:
        """An agent with a runtime calls its model from the sandbox, through the proxy."""
        return [spec for each in self.variants.values() if not each.runtime for spec in each.models]
