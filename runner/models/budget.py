"""What a session may spend, and what it has spent."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.rows import SessionKey


@dataclass(frozen=True)
class CallRequest:
    """One attempt at a model call, as it is put to the run's account."""

    session: SessionKey
    server: str = ""
    # The prompt's estimated size and price, and the most dollars that the call can cost.
    prompt: Usage = field(default_factory=lambda: Usage(0, 0))
    most: float = 0.0
    # For a repeated attempt: the last fault, and the seconds since the first attempt began.
    fault: str = ""
    unreachable: bool = False
    failing_for: float = 0.0
    must_wait: float = 0.0
    id: int = field(default_factory=lambda: secrets.randbits(64))


class Account(Protocol):
    """The run's rate limit and spending, shared by every session on every node."""

    def admit(self, request: CallRequest) -> None:
        """Wait for a turn to call a model. Raises RunStopped."""

    def release(self, request: CallRequest, status: int) -> None:
        """The attempt has ended with this HTTP status, or with 0 if no answer came."""

    def charge(self, session: SessionKey, usage: Usage) -> None: ...


@dataclass
class Budget:
    """What one session may use, and has used. It outlives an agent that raises."""

    session: SessionKey
    account: Account
    clock: Clock
    max_steps: int = 1
    max_tokens: int | None = None
    steps: int = 0
    tokens: int = 0
    usages: list[Usage] = field(default_factory=list)

    @property
    def timeout(self) -> float:
        return self.clock.timeout

    @property
    def seconds_left(self) -> float:
        return self.clock.timeout - self.clock.elapsed

    def charge(self, usage: Usage) -> None:
        self.count(usage)
        self.account.charge(self.session, usage)

    def count(self, usage: Usage) -> None:
        """Adds a call to the session without charging the run, which has paid for it before."""
        self.usages.append(usage)
        self.tokens += usage.tokens


def totals(usages: Sequence[Usage]) -> dict[str, Any]:
    """A row's counts. One call without a count makes the total unknown, rather than too low."""
    counted = all(usage.prompt is not None or usage.completion is not None for usage in usages)
    cached = [usage.cached for usage in usages if usage.cached is not None]
    reasoning = [usage.reasoning for usage in usages if usage.reasoning is not None]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return {
        "tokens": sum(usage.tokens for usage in usages) if counted else None,
        "prompt_tokens": sum(usage.prompt or 0 for usage in usages) if counted else None,
        "cached_tokens": sum(cached) if cached or not usages else None,
        "reasoning_tokens": sum(reasoning) if reasoning else None,
        "cost": sum(costs) if costs and len(costs) == len(usages) else None,
    }
