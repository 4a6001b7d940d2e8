"""Results as arrays, and which sessions count toward which numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairtrial.runner.report.results import Results
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Floats, Integers
from fairtrial.stats.paired import Pair
from fairtrial.stats.scores import Scores, range_of
from fairtrial.suites.task import CaseGroup

Mask = NDArray[np.bool_]


def set_apart(group: CaseGroup | None) -> str | None:
    """Why a case stays out of pass rates and verdicts, if it does."""
    if group and not group.screened:
        return "unscreened"
    return group.set if group and group.set == "error-finding" else None


class Arrays:
    """Each array has one entry per session. Tasks are numbered in the order of their names."""

    def __init__(self, results: Results, task_names: Sequence[str] | None = None) -> None:
        self.results = results
        self.task_names = task_names or sorted(set(results.column("task")))
        self.task = _numbered(results.column("task"), self.task_names)
        outcome = _numbered(results.column("outcome"), ("fail", "pass", "excluded"))
        self.excluded = outcome == 2
        self._numbers = {"passed": np.where(self.excluded, np.nan, outcome)}
        if not results.scored:
            self._numbers["score"] = self._numbers["passed"]
        self.range = range_of(self.numbers("score"))
        variant = _numbered(results.column("variant"), results.variants)
        ends = np.cumsum(np.bincount(variant, minlength=len(results.variants)))
        # Sorted, so that sums do not depend on the order in which sessions finished.
        order = np.lexsort((self.numbers("trial"), self.task, variant))
        self._positions = dict(zip(results.variants, np.split(order, ends[:-1]), strict=True))

    def numbers(self, name: str) -> Floats:
        """A column, or `metrics.NAME`, with NaN where it has no value."""
        if name not in self._numbers:
            column, nested, key = name.partition(".")
            values = self.results.column(column)
            values = [(each or {}).get(key) for each in values] if nested else values
            self._numbers[name] = np.array(values, dtype=float)
        return self._numbers[name]

    def on_tasks(self, tasks: Iterable[str]) -> Mask:
        wanted = set(tasks)
        return np.isin(self.task, np.flatnonzero([name in wanted for name in self.task_names]))

    def in_scope(self, scope: str) -> Mask:
        scopes = np.array(self.results.column("scope"), dtype=object)
        return np.asarray(self.excluded & (scopes == scope))

    def count_as_failures(self, sessions: Mask) -> None:
        self.excluded = self.excluded & ~sessions
        self.numbers("score")[sessions], self.numbers("passed")[sessions] = self.range[0], 0

    def before_stopping(self, variant: str) -> "Sample":
        """A variant's sessions, without those that ended after an early stop."""
        return Sample(self, self._positions[variant]).up_to(self.results.last_look(variant))

    def sample(self, variant: str) -> "Sample":
        """The same, without the tasks that were excluded for every variant."""
        return self.before_stopping(variant).within(self._usable)

    @cached_property
    def _usable(self) -> Mask:
        attempted = self.task[~self.excluded | self.in_scope("patch")]
        return np.isin(self.task, attempted) & ~self.in_scope("task")


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of one variant's sessions."""

    arrays: Arrays
    positions: Integers

    def where(self, kept: Mask) -> "Sample":
        return Sample(self.arrays, self.positions[kept])

    def within(self, mask: Mask) -> "Sample":
        """`mask` covers the sessions of all variants."""
        return self.where(mask[self.positions])

    def up_to(self, stop: Stop | None) -> "Sample":
        if not stop:
            return self
        next_round = self.arrays.on_tasks(stop.next_round)[self.positions]
        return self.where(self.numbers("trial") <= stop.rounds + next_round)

    @cached_property
    def graded(self) -> "Sample":
        return self.where(~self.arrays.excluded[self.positions])

    def having(self, column: str) -> "Sample":
        """The graded sessions whose value is known. An unknown is never taken for zero."""
        return self.graded.where(np.isfinite(self.graded.numbers(column)))

    def aligned(self, other: "Sample") -> tuple["Sample", "Sample"]:
        """Both samples, cut down to the tasks that both have."""
        ours, theirs = self.arrays.task[self.positions], other.arrays.task[other.positions]
        return self.where(np.isin(ours, theirs)), other.where(np.isin(theirs, ours))

    @cached_property
    def tasks(self) -> Integers:
        return np.unique(self.arrays.task[self.positions])

    def scores(self, column: str = "score") -> Scores:
        places = np.searchsorted(self.tasks, self.arrays.task[self.positions])
        scores = Scores.of(places, self.numbers(column), len(self.tasks), self.arrays.range)
        return replace(scores, weights=self._weights)

    def means(self, column: str) -> Floats:
        """Each task's mean, for the tasks that have one."""
        return self.having(column).scores(column).means

    def against(self, baseline: "Sample") -> Pair:
        return Pair(*(side.scores() for side in self.aligned(baseline)))

    def numbers(self, name: str) -> Floats:
        return self.arrays.numbers(name)[self.positions]

    def values(self, name: str) -> list[Any]:
        """The sessions' values in a column, without those that are empty."""
        column = self.arrays.results.columns.get(name)
        return [column[p] for p in self.positions.tolist() if column[p]] if column else []

    def keys(self, name: str) -> Counter[str]:
        """How many sessions have each key, in a column of mappings."""
        return Counter(key for mapping in self.values(name) for key in mapping)

    @cached_property
    def _weights(self) -> Floats | None:
        """Each category's share of traffic, split evenly among its tasks here."""
        if not (groups := self.arrays.results.groups):
            return None
        own = [group for task in self.tasks if (group := groups.get(self.arrays.task_names[task]))]
        sizes = Counter(group.category for group in own)
        weights = np.array([group.share / sizes[group.category] for group in own])
        return weights if len(own) == len(self.tasks) and weights.any() else None

    def __len__(self) -> int:
        return len(self.positions)


def _numbered(values: Sequence[str], names: Sequence[str]) -> Integers:
    numbers = {name: number for number, name in enumerate(names)}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
