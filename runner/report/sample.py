"""Results as arrays, and which sessions count toward which numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairtrial.runner.report.results import Results
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Floats, Integers, Mask
from fairtrial.stats.paired import Pair
from fairtrial.stats.scores import Scores, range_of
from fairtrial.suites.task import CaseGroup


def set_apart(group: CaseGroup | None) -> str | None:
    """Why a case stays out of pass rates and verdicts, if it does."""
    if group and not group.screened:
        return "unscreened"
    if group and group.read is False:
        return "unread"
    return group.set if group and group.set == "error-finding" else None


def traffic_weights(groups: Sequence[CaseGroup | None]) -> Floats | None:
    """Each category's share of traffic, split evenly among its tasks. None if there are none."""
    cases = [group for group in groups if group]
    shares = np.array([0 if set_apart(case) else case.share for case in cases], dtype=float)
    if len(cases) < len(groups) or not shares.any():
        return None
    sizes = Counter(case.category for case in cases if not set_apart(case))
    return np.asarray(shares / [sizes[case.category] or 1 for case in cases])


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
            if column not in self.results.columns:
                return np.broadcast_to(np.nan, self.task.shape)
            values = self.results.columns[column]
            values = [(each or {}).get(key) for each in values] if nested else values
            self._numbers[name] = np.array(values, dtype=float)
        return self._numbers[name]

    def on_tasks(self, tasks: Iterable[str]) -> Mask:
        wanted = set(tasks)
        return np.isin(self.task, np.flatnonzero([name in wanted for name in self.task_names]))

    def in_scope(self, scope: str) -> Mask:
        scopes = np.array(self.results.columns.get("scope"), dtype=object)
        return np.asarray(self.excluded & (scopes == scope))

    def count_as_failures(self, sessions: Mask) -> None:
        self.excluded = self.excluded & ~sessions
        self.numbers("score")[sessions], self.numbers("passed")[sessions] = self.range[0], 0

    def before_stopping(self, variant: str) -> "Sample":
        """A variant's sessions, without those that ended after an early stop."""
        return Sample(self, variant, self._positions[variant]).up_to(
            self.results.last_look(variant)
        )

    def sample(self, variant: str) -> "Sample":
        """The same, without the tasks that were excluded for every variant."""
        return self.before_stopping(variant).within(self._usable)

    @cached_property
    def caused_by_patch(self) -> Mask:
        return self.in_scope("patch")

    def lacking(self, variant: str, tasks: Integers, wanted: Integers) -> Integers:
        """How many of the sessions wanted on each task have no row.

        A run's plan shows which sessions were never meant to run. A table cannot.
        """
        if (plans := self.results.plans(variant)) is not None:
            names = [self.task_names[task] for task in tasks.tolist()]
            planned = [[plan.trials * (name in plan.tasks) for name in names] for plan in plans]
            wanted = np.minimum(wanted, np.sum(planned, axis=0, dtype=int))
        own = self.task[self._positions[variant]]
        present = np.searchsorted(own, tasks, "right") - np.searchsorted(own, tasks)
        return np.maximum(wanted - present, 0)

    @cached_property
    def _usable(self) -> Mask:
        attempted = self.task[~self.excluded | self.caused_by_patch]
        return np.isin(self.task, attempted) & ~self.in_scope("task")


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of one variant's sessions."""

    arrays: Arrays
    variant: str
    positions: Integers
    _scores: dict[str, Scores] = field(default_factory=dict, init=False)

    def where(self, kept: Mask) -> "Sample":
        # Returning the same sample keeps what it has already worked out.
        return self if kept.all() else Sample(self.arrays, self.variant, self.positions[kept])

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

    def spending(self, column: str) -> "Sample":
        """The sessions of known cost that are graded, or whose own patch got them excluded."""
        arrays, at = self.arrays, self.positions
        charged = ~arrays.excluded[at] | arrays.caused_by_patch[at]
        return self.where(charged & np.isfinite(self.numbers(column)))

    def cost_and_passes(self, column: str) -> tuple[Floats, Floats]:
        return self.scores(column).means, self.scores("passed").with_exclusions_as(0).means

    def aligned(self, other: "Sample") -> tuple["Sample", "Sample"]:
        """Both samples, cut down to the tasks that both have."""
        if np.array_equal(self.tasks, other.tasks):
            return self, other
        ours, theirs = self.arrays.task[self.positions], other.arrays.task[other.positions]
        return self.where(np.isin(ours, theirs)), other.where(np.isin(theirs, ours))

    @cached_property
    def tasks(self) -> Integers:
        return np.unique(self.arrays.task[self.positions])

    @property
    def task_names(self) -> list[str]:
        return [self.arrays.task_names[task] for task in self.tasks.tolist()]

    def scores(self, column: str = "score") -> Scores:
        if column not in self._scores:
            self._scores[column] = self._scores_on(self.tasks, column)
        return self._scores[column]

    def _scores_on(self, tasks: Integers, column: str = "score") -> Scores:
        """`tasks` must include all of the sample's own."""
        arrays = self.arrays
        places = np.searchsorted(tasks, arrays.task[self.positions])
        scores = Scores.of(places, self.numbers(column), len(tasks), arrays.range)
        if not (groups := arrays.results.groups):
            return scores
        weights = traffic_weights([groups.get(arrays.task_names[task]) for task in tasks])
        return replace(scores, weights=weights)

    def means(self, column: str) -> Floats:
        """Each task's mean, for the tasks that have one."""
        return self.having(column).scores(column).means

    def paired_with(self, baseline: "Sample") -> Pair:
        """On the tasks that both have."""
        return Pair(*(side.scores() for side in self.aligned(baseline)))

    def against(self, baseline: "Sample") -> Pair:
        """A session that only one side has counts as an exclusion on the other."""
        if np.array_equal(self.arrays.task[self.positions], self.arrays.task[baseline.positions]):
            return Pair(self.scores(), baseline.scores())
        sides, tasks = (self, baseline), np.union1d(self.tasks, baseline.tasks)
        sizes = [own.counts + own.excluded for own in (side._scores_on(tasks) for side in sides)]
        gaps = [self.arrays.lacking(side.variant, tasks, np.maximum(*sizes)) for side in sides]
        kept = (sizes[0] + gaps[0] > 0) & (sizes[1] + gaps[1] > 0)
        paired = []
        for side, gap in zip(sides, gaps, strict=True):
            own = side.where(np.isin(side.arrays.task[side.positions], tasks[kept]))
            scores = own._scores_on(tasks[kept])
            paired.append(replace(scores, excluded=scores.excluded + gap[kept]))
        return Pair(*paired)

    def numbers(self, name: str) -> Floats:
        return self.arrays.numbers(name)[self.positions]

    def values(self, name: str) -> list[Any]:
        """The sessions' values in a column, without those that are empty."""
        column = self.arrays.results.columns.get(name)
        return [column[p] for p in self.positions.tolist() if column[p]] if column else []

    def keys(self, name: str) -> Counter[str]:
        """How many sessions have each key, in a column of mappings."""
        return Counter(key for mapping in self.values(name) for key in mapping)

    def __len__(self) -> int:
        return len(self.positions)


def _numbered(values: Sequence[str], names: Sequence[str]) -> Integers:
    numbers = {name: number for number, name in enumerate(names)}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
