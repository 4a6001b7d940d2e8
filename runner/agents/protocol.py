"""What a session knows of an agent, and what an agent knows of its session.

A trace is a list of JSON objects, each with a `kind` and `at`, its seconds into the session:

    task    text                                  the statement, or a follow-up
    model   text, calls, tokens                   one reply; calls are {name, arguments}
    tool    name, arguments, output, ok           a shell command is name "shell", {"command": ...}
    guard   name, text                            a guard or the gate acted
    output  text, status                          what an outside agent printed
    world   start, end                            what the key's `observe` command printed
    end     stop, text, notes                     why the agent ended, and its closing message
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fairtrial.images.environment import Runtime, RuntimeRecipe
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.rows import Artifacts, Row
from fairtrial.suites.task import Reference, Task


@dataclass(frozen=True)
class Ending:
    """Why the agent ended (finished, steps, tokens, time, context, ...) and what it said last."""

    stop: str
    output: str = ""


class Agent(Protocol):
    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        """Raises InfrastructureError only for a fault that the agent cannot have caused.

        The session records the first `task` event and the `end` event.
        """


@dataclass(frozen=True)
class Briefing:
    """What a variant may use to make one session's agent."""

    seed: int
    # Only for `gold` and the simulated model, whose variants ask for it.
    reference: Reference | None = None
    runtime: Runtime | None = None


class Variant(Protocol):
    """Travels to remote workers by cloudpickle, so it holds content rather than paths."""

    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> Mapping[str, Any]:
        """JSON, without secrets, that changes whenever the variant's behaviour would."""

    @property
    def simulated(self) -> bool: ...

    @property
    def needs_reference(self) -> bool: ...

    @property
    def paid_models(self) -> Sequence[str]:
        """The real models that it calls, the main one first."""

    @property
    def runtime(self) -> RuntimeRecipe | None: ...

    def agent(self, briefing: Briefing) -> Agent: ...


class Metric(Protocol):
    def __call__(self, row: Row, artifacts: Artifacts) -> float | None: ...


@dataclass(frozen=True)
class Lineup:
    """What a run compares, and what it measures beside the verdict."""

    variants: Mapping[str, Variant]
    metrics: Mapping[str, Metric] = field(default_factory=dict)

    @property
    def paid_models(self) -> set[str]:
        return {model for variant in self.variants.values() for model in variant.paid_models}
