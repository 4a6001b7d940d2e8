"""The run's money: what is spent, what is reserved, and holding both under `--max-cost`."""

import threading
from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from fairtrial.errors import RunStopped
from fairtrial.runner.models.budget import CallRequest
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.rows import SessionKey
from fairtrial.text import dollars

# Sums of prices are not exact, so a cap counts as reached within this many dollars.
ROUNDING = 1e-9


@dataclass
class _OpenAttempt:
    tokens: int = 0
    cost: float | None = None
    served: int = 0
    latest: Usage | None = None
    # The calls in flight, each with the best guess at what it will use.
    reserved: list[tuple[CallRequest, Usage]] = field(default_factory=list)

    def spend(self, session: SessionKey, *, in_flight: bool) -> Spend:
        guesses = [guess for _, guess in self.reserved] if in_flight else []
        costs = [cost for cost in (self.cost, *(each.cost for each in guesses)) if cost is not None]
        tokens = self.tokens + sum(each.tokens for each in guesses)
        return Spend(**session._asdict(), tokens=tokens, cost=sum(costs) if costs else None)


class Spending:
    """Safe to share among threads. `write_down` is given a session's total whenever it changes."""

    def __init__(self, max_cost: float | None, write_down: Callable[[Spend], None]) -> None:
        self.max_cost, self._write_down = max_cost, write_down
        self.tokens = 0
        self.cost: float | None = None
        self._open: dict[SessionKey, _OpenAttempt] = defaultdict(_OpenAttempt)
        self._latest: dict[str | None, Usage] = {}
        self._largest_call = self._reserved = 0.0
        self._held: dict[CallRequest, float] = {}
        self._stopped = False
        # The sessions whose agent's work is stored.
        self.grading: Container[SessionKey] = ()
        self._changed = threading.Condition()

    @property
    def left(self) -> float:
        return float("inf") if self.max_cost is None else self.max_cost - (self.cost or 0.0)

    @property
    def exhausted(self) -> bool:
        return self.left <= ROUNDING

    @property
    def cap_reached(self) -> str:
        return f"--max-cost is reached: {dollars(self.cost or 0)} spent"

    def reserve(self, request: CallRequest) -> None:
        """Waits until the calls in flight cannot reach the cap, so only this one can pass it."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._stopped or self.exhausted or self.left - self._reserved > ROUNDING
            )
            if self._stopped or self.exhausted:
                raise RunStopped("the run is ending" if self._stopped else self.cap_reached)
            self._held[request] = max(request.most, self._largest_call)
            self._reserved += self._held[request]
            attempt = self._open[request.session]
            guess = attempt.latest or self._latest.get(request.prompt.model) or request.prompt
            attempt.reserved.append((request, guess))
            self._note(request.session)

    def release(self, request: CallRequest) -> None:
        with self._changed:
            if request not in self._held:
                return
            self._free(request)
            if self._drop_guess(request.session, request):
                self._note(request.session)

    def charge(self, session: SessionKey, usage: Usage) -> None:
        with self._changed:
            attempt = self._open[session]
            attempt.tokens += usage.tokens
            if usage.cost is not None:
                attempt.cost = (attempt.cost or 0.0) + usage.cost
                self._largest_call = max(self._largest_call, usage.cost)
            if usage.served and usage.tokens:
                attempt.latest = self._latest[usage.model] = usage
            attempt.served += usage.served
            self.carry_over(usage.tokens, usage.cost)
            self._drop_guess(session, None)
            self._note(session)

    def carry_over(self, tokens: int | None, cost: float | None) -> None:
        """Adds to the run's total, as for what an earlier driver spent."""
        self.tokens += tokens or 0
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost

    def settle(self, session: SessionKey, *, in_flight: bool = False) -> Spend:
        """Closes the session's attempt. With `in_flight`, its open calls are taken to be billed."""
        with self._changed:
            attempt = self._open.pop(session, _OpenAttempt())
            for request in [each for each in self._held if each.session == session]:
                self._free(request)
            for _, guess in attempt.reserved if in_flight else ():
                self.carry_over(guess.tokens, guess.cost)
            return attempt.spend(session, in_flight=in_flight)

    def unsettled(self) -> list[SessionKey]:
        with self._changed:
            return list(self._open)

    def write_down_again(self, start_afresh: Callable[[], None]) -> None:
        """Lets the journal be emptied, and then gives it each open session's total."""
        with self._changed:
            start_afresh()
            for session in self._open:
                self._note(session)

    def write_down_settled(self, session: SessionKey) -> None:
        with self._changed:
            self._note(session)

    def spent_by(self, session: SessionKey) -> float:
        return ((attempt := self._open.get(session)) and attempt.cost) or 0.0

    def calls_served(self, session: SessionKey) -> int:
        return attempt.served if (attempt := self._open.get(session)) else 0

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _free(self, request: CallRequest) -> None:
        self._reserved -= self._held.pop(request)
        self._reserved = self._reserved if self._held else 0.0
        self._changed.notify_all()

    def _drop_guess(self, session: SessionKey, request: CallRequest | None) -> bool:
        """A charge does not name its call, so it takes the place of the session's oldest guess."""
        reserved = self._open[session].reserved if session in self._open else []
        found = [each for each in reserved if request in (None, each[0])][:1]
        for each in found:
            reserved.remove(each)
        return bool(found)

    def _note(self, session: SessionKey) -> None:
        spend = self._open.get(session, _OpenAttempt()).spend(session, in_flight=True)
        self._write_down(spend.model_copy(update={"late": session in self.grading}))
