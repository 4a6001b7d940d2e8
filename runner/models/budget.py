"""What a session may spend, and what it has spent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from fairtrial.errors import InfrastructureError
from fairtrial.runner.store.rows import SessionKey

STARVED = "it waited too long on the rate limit or the provider; lower --jobs"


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
