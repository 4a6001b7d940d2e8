"""`--stop-early`: the order of a run's sessions, and which of them are still wanted."""

import random
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Floats, Integers
from fairtrial.stats.paired import Pair
from fairtrial.stats.scores import Scores, range_of, score_of
from fairtrial.stats.sequential import Monitor


class EarlyStop:
    """Decides only on complete prefixes of its order, so the pace of sessions changes nothing."""

    def __init__(
        self,
        tasks: Sequence[str],
        variants: Sequence[str],
        baseline: str,
        trials: int,
        options: DecisionOptions,
        uncounted: Collection[str] = (),
    ) -> None:
        """`uncounted` are tasks that run, but that no verdict may rest on."""
        self._tasks = sorted(tasks)
        random.Random(options.seed).shuffle(self._tasks)
        self._place = {task: place for place, task in enumerate(self._tasks)}
        self._uncounted = {self._place[task] for task in uncounted if task in self._place}
        self._broken: set[tuple[str, int]] = set()
        self._variants, self._baseline, self._trials = list(variants), baseline, trials
        self._open = [variant for variant in variants if variant != baseline]
        self._monitor = Monitor(
            tasks=len(tasks),
            trials=trials,
            comparisons=len(self._open),
            margin=options.margin,
            # "Probably no difference" is no ground for removing a guard.
            futility=options.profile_out is None,
        )
        self._look = 0
        # Each variant's scores by place in the order. None is an exclusion.
        self._scores: dict[str, dict[int, float | None]] = {variant: {} for variant in variants}
        self._complete = dict.fromkeys(variants, 0)
        self._stops: dict[str, Stop] = {}

    def order(self) -> Iterator[SessionKey]:
        for trial in range(1, self._trials + 1):
            for task in self._tasks:
                for variant in self._variants:
                    yield SessionKey(task, variant, trial)

    def observe(self, row: Row) -> None:
        if row.variant not in self._scores or row.task not in self._place:
            return
        scores = self._scores[row.variant]
        position = (row.trial - 1) * len(self._tasks) + self._place[row.task]
        scores[position] = score_of(row.outcome, row.score)
        (self._broken.add if row.scope == "task" else self._broken.discard)((row.variant, position))
        while self._complete[row.variant] in scores:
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
        sessions = {name: self._counted(name, size) for name in (self._baseline, *self._open)}
        ends = range_of(np.concatenate([values for _, values in sessions.values()]))
        baseline, *others = (Scores.of(*own, len(self._tasks), ends) for own in sessions.values())
        pairs = {name: Pair(own, baseline) for name, own in zip(self._open, others, strict=True)}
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

    def _counted(self, variant: str, size: int) -> tuple[Integers, Floats]:
        """The task and score of each counted session among the variant's first `size`."""
        tasks = len(self._tasks)
        kept = [
            p
            for p in range(size)
            if p % tasks not in self._uncounted and (variant, p) not in self._broken
        ]
        scores = np.array([self._scores[variant][position] for position in kept], dtype=float)
        return np.array(kept, dtype=int) % tasks, scores
