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

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from fairtrial.images.environment import Runtime, RuntimeRecipe
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.suites.errors import FairtrialError, InfrastructureError
from fairtrial.suites.tasks import Reference, Task

STARVED = "it waited too long on the rate limit or the provider; lower --jobs"


class RunStopped(FairtrialError):
    """The run is ending, by `--max-cost` or Ctrl-C. The session gets no row, and is run later."""


@dataclass(frozen=True)
class Usage:
    """One model call. `prompt` includes the cached tokens; None means not reported."""

    prompt: int | None
    completion: int | None
    cached: int | None = None
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return (self.prompt or 0) + (self.completion or 0)


class Account(Protocol):
    """The run's rate limit and spending, shared by every session on every node."""

    def admit(self) -> None:
        """Wait for a turn to call a model. Raises RunStopped."""

    def charge(self, session: SessionKey, usage: Usage) -> None: ...


@dataclass
class Budget:
    """A session's limits and its running record, which outlives an agent that raises."""

    session: SessionKey
    account: Account
    max_steps: int
    max_tokens: int | None
    timeout: float
    started: float = field(default_factory=time.monotonic)
    # Seconds spent waiting on a rate limit or for a retry, which are not the agent's.
    waited: float = 0.0
    steps: int = 0
    usages: list[Usage] = field(default_factory=list)
    guards: dict[str, int] = field(default_factory=dict)
    trace: list[dict[str, Any]] = field(default_factory=list)
    _waited_until: float = 0.0
    _turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def tokens(self) -> int:
        return sum(usage.tokens for usage in self.usages)

    @property
    def seconds_left(self) -> float:
        return self.timeout + self.waited - (time.monotonic() - self.started)

    def restart_clock(self) -> None:
        """The time that its sandbox took to open is not the agent's."""
        self.started = time.monotonic()

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        # Calls made side by side wait through the same seconds.
        with self._turn:
            now = time.monotonic()
            self.waited += now - max(began, self._waited_until)
            self._waited_until = now
        if self.waited > self.timeout:
            raise InfrastructureError(STARVED)

    def charge(self, usage: Usage) -> None:
        self.usages.append(usage)
        self.account.charge(self.session, usage)

    def record(self, kind: str, **fields: Any) -> None:
        self.trace.append({"kind": kind, "at": round(time.monotonic() - self.started, 3), **fields})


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
