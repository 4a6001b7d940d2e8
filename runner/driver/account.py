"""The run's rate limit and its spending."""

import threading
import time
from collections import defaultdict

from fairtrial.errors import RunStopped
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.rows import SessionKey


class RunAccount:
    def __init__(self, requests_per_minute: float | None, max_cost: float | None) -> None:
        self.tokens = 0
        self.cost: float | None = None
        self._gap = 60 / requests_per_minute if requests_per_minute else 0.0
        self._max_cost = max_cost
        self._next_call = 0.0
        self._open: dict[SessionKey, list[Usage]] = defaultdict(list)
        self._settled_cost, self._settled_sessions = 0.0, 0
        self._stopped = threading.Event()
        self._lock = threading.Lock()

    def admit(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_call)
            self._next_call = turn + self._gap
        if self._stopped.wait(turn - now) or self.exhausted:
            raise RunStopped("the run is ending")

    def charge(self, session: SessionKey, usage: Usage) -> None:
        with self._lock:
            self._open[session].append(usage)
            self._add(usage.tokens, usage.cost)

    def carry_over(self, tokens: int | None, cost: float | None) -> None:
        """What an earlier driver of this run spent."""
        self._add(tokens or 0, cost)

    def _add(self, tokens: int, cost: float | None) -> None:
        self.tokens += tokens
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost

    def settle(self, session: SessionKey, *, finished: bool) -> Spend:
        """What the session's latest attempt was charged."""
        with self._lock:
            spend = _spend(session, self._open.pop(session, []))
        if finished and spend.cost:
            self._settled_cost += spend.cost
            self._settled_sessions += 1
        return spend

    def calls_served(self, session: SessionKey) -> int:
        with self._lock:
            return sum(usage.served for usage in self._open.get(session, ()))

    def unsettled(self) -> list[Spend]:
        with self._lock:
            return [_spend(session, usages) for session, usages in self._open.items()]

    @property
    def exhausted(self) -> bool:
        return self._max_cost is not None and (self.cost or 0.0) >= self._max_cost

    def affords_another(self, running: int) -> bool:
        """Near the cap fewer sessions start, since one that is cut short is money wasted."""
        if self._max_cost is None or self.exhausted:
            return not self.exhausted
        if not running or not self._settled_sessions:
            return True
        typical = self._settled_cost / self._settled_sessions
        under_way = sum(spend.cost or 0.0 for spend in self.unsettled())
        return (self.cost or 0.0) - under_way + typical * (running + 1) <= self._max_cost

    def stop(self) -> None:
        self._stopped.set()


def _spend(session: SessionKey, usages: list[Usage]) -> Spend:
    costs = [usage.cost for usage in usages if usage.cost is not None]
    tokens = sum(usage.tokens for usage in usages)
    return Spend(**session._asdict(), tokens=tokens, cost=sum(costs) if costs else None)
