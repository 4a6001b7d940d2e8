"""`--stop-early`: the order of a run's sessions, and which of them are still wanted."""

import random
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.paired import Counts, Pair
from fairtrial.stats.sequential import Monitor


class EarlyStop:
    """Decides only on complete prefixes of its order, so the pace of sessions changes nothing."""

    def __init__(
        self,
        tasks: Sequence[str],
        variants: Sequence[str],
        baseline: str,
        trials: int,
        settings: DecisionOptions,
        uncounted: Collection[str] = (),
    ) -> None:
        """`uncounted` are tasks that run, but that no verdict may rest on."""
        self._tasks = sorted(tasks)
        random.Random(settings.seed).shuffle(self._tasks)
        self._place = {task: place for place, task in enumerate(self._tasks)}
        self._counted = np.array([task not in uncounted for task in self._tasks])
        self._variants, self._baseline, self._trials = list(variants), baseline, trials
        self._open = [variant for variant in variants if variant != baseline]
        self._monitor = Monitor(
            tasks=len(tasks),
            trials=trials,
            comparisons=len(self._open),
            margin=settings.margin / 100,
            # "Probably no difference" is no ground for removing a guard.
            futility=settings.profile_out is None,
        )
        self._look = 0
        self._outcomes: dict[str, dict[int, str]] = {variant: {} for variant in variants}
        self._complete = dict.fromkeys(variants, 0)
        self._stops: dict[str, Stop] = {}

    def order(self) -> Iterator[SessionKey]:
        for trial in range(1, self._trials + 1):
            for task in self._tasks:
                for variant in self._variants:
                    yield SessionKey(task, variant, trial)

    def observe(self, row: Row) -> None:
        if row.variant not in self._outcomes or row.task not in self._place:
            return
        outcomes = self._outcomes[row.variant]
        position = (row.trial - 1) * len(self._tasks) + self._place[row.task]
        outcomes[position] = "left out" if row.scope == "task" else row.outcome
        while self._complete[row.variant] in outcomes:
            self._complete[row.variant] += 1
        while self._open and self._look < len(self._monitor.looks):
            size = self._monitor.looks[self._look]
            if any(self._complete[name] < size for name in (self._baseline, *self._open)):
                break
            self._decide(size)
            self._look += 1

    def wanted(self, key: SessionKey) -> bool:
        if key.variant == self._baseline:
            return bool(self._open) or not self._stops
        return key.variant not in self._stops

    @property
    def stopped(self) -> dict[str, dict[str, Any]]:
        return {variant: stop.model_dump(mode="json") for variant, stop in self._stops.items()}

    def _decide(self, size: int) -> None:
        baseline = self._counts(self._baseline, size)
        pairs = {name: Pair(self._counts(name, size), baseline) for name in self._open}
        rounds, part = divmod(size, len(self._tasks))
        for variant, decision in self._monitor.decide(self._look, pairs).items():
            self._open.remove(variant)
            self._stops[variant] = Stop(
                baseline=self._baseline,
                reason=decision.reason,
                boundary=decision.boundary,
                rounds=rounds,
                next_round=tuple(self._tasks[:part]),
                sessions=size,
                saved=len(self._tasks) * self._trials - size,
            )

    def _counts(self, variant: str, size: int) -> Counts:
        outcomes = np.array([self._outcomes[variant][position] for position in range(size)])
        tasks = np.arange(size) % len(self._tasks)
        passed, failed, excluded = (
            np.bincount(tasks[outcomes == outcome], minlength=len(self._tasks)) * self._counted
            for outcome in ("pass", "fail", "excluded")
        )
        return Counts(passed, passed + failed, excluded)
