"""Starts a paid session only if `--max-cost` can pay for it to finish."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from fairtrial.runner.driver.spending import ROUNDING, Spending
from fairtrial.runner.store.rows import SessionKey

# Cheap sessions finish first, so the mean of n sessions is taken to be 1 + _CAUTION / n times it.
_CAUTION = 4


@dataclass
class _Costs:
    sessions: int = 0
    total: float = 0.0
    squares: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.sessions

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.sessions - self.mean**2)


class CapPlanner:
    """Sessions are approved a block at a time: one trial of one task, for every variant."""

    def __init__(
        self,
        spending: Spending,
        sessions: Iterable[SessionKey],
        worst_case: Mapping[str, float],
        wanted: Callable[[SessionKey], bool],
    ) -> None:
        """`worst_case` is the most that a session can cost, for the variants that have a bound."""
        self._spending, self._worst_case, self._wanted = spending, worst_case, wanted
        self._blocks: dict[tuple[str, int], list[SessionKey]] = defaultdict(list)
        for key in sessions if spending.max_cost is not None else ():
            self._blocks[key.task, key.trial].append(key)
        for name, block in list(self._blocks.items()):
            if all(worst_case.get(key.variant) == 0 for key in block):
                del self._blocks[name]
        self._approved: set[SessionKey] = set()
        self._costs: dict[str, _Costs] = {}

    def learn(self, key: SessionKey, cost: float | None) -> None:
        self.drop(key)
        if cost is not None:
            costs = self._costs.setdefault(key.variant, _Costs())
            costs.sessions, costs.total = costs.sessions + 1, costs.total + cost
            costs.squares += cost**2

    def drop(self, key: SessionKey) -> None:
        self._approved.discard(key)

    def is_approved(self, key: SessionKey) -> bool:
        """Whether the session is free, or its block has been approved already."""
        if self._spending.exhausted and key in self._approved:
            return self._worst_case.get(key.variant) == 0
        return key not in self._blocks.get((key.task, key.trial), ())

    def approve(self, key: SessionKey, *, alone: bool) -> list[SessionKey]:
        """The session's block, if the cap can pay for it.

        `alone` says that nothing is running, so that waiting would teach nothing more.
        """
        if self._spending.exhausted:
            return []
        block = self._blocks[key.task, key.trial]
        sessions = list(filter(self._wanted, [*self._approved, *block]))
        if self._needed(sessions, alone) > self._spending.left + ROUNDING:
            return []
        self._approved.update(self._blocks.pop((key.task, key.trial)))
        return block

    def _needed(self, sessions: list[SessionKey], alone: bool) -> float:
        needed = variance = 0.0
        for key in sessions:
            costs, so_far = self._costs.get(key.variant), self._spending.spent_by(key)
            if costs is None:
                needed += 0.0 if alone else self._worst_case.get(key.variant, math.inf) - so_far
            elif alone:
                needed += costs.mean
            else:
                # A session that has passed the mean is still expected to need some more.
                expected = costs.mean * (1 + _CAUTION / costs.sessions)
                needed += max(expected - so_far, math.sqrt(costs.variance))
                variance += costs.variance
        return needed + math.sqrt(variance)
