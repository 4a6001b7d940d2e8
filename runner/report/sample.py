"""Results as arrays, and which sessions count toward which numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairtrial.runner.report.results import Results
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Floats, Integers
from fairtrial.stats.paired import Counts, Pair
from fairtrial.suites.task import CaseGroup

Mask = NDArray[np.bool_]


def set_apart(group: CaseGroup | None) -> str | None:
    """Why a case stays out of pass rates and verdicts, if it does."""
    if group and not group.screened:
        return "unscreened"
    return group.set if group and group.set == "error-finding" else None


class Arrays:
    """One entry per session. Tasks are numbered in the order of their names."""

    def __init__(self, results: Results, task_names: Sequence[str] | None = None) -> None:
        self.results = results
        self.task_names = task_names or sorted(set(results.column("task")))
        self.task = _numbered(results.column("task"), self.task_names)
        outcome = _numbered(results.column("outcome"), ("pass", "fail", "excluded"))
        self.passed, self.excluded = outcome == 0, outcome == 2
        variant = _numbered(results.column("variant"), results.variants)
        ends = np.cumsum(np.bincount(variant, minlength=len(results.variants)))
        self._numbers: dict[str, Floats] = {}
        # Sorted, so that sums do not depend on the order in which sessions finished.
        order = np.lexsort((self.numbers("trial"), self.task, variant))
        self._positions = dict(zip(results.variants, np.split(order, ends[:-1]), strict=True))

    def numbers(self, name: str) -> Floats:
        """A column, with NaN where it has no value."""
        if name not in self._numbers:
            column = self.results.columns.get(name)
            self._numbers[name] = (
                np.array(column, dtype=float) if column else np.full(len(self.task), np.nan)
            )
        return self._numbers[name]

    def on_tasks(self, tasks: Iterable[str]) -> Mask:
        wanted = set(tasks)
        return np.isin(self.task, np.flatnonzero([name in wanted for name in self.task_names]))

    def in_scope(self, scope: str) -> Mask:
        scopes = self.results.column("scope")
        return np.asarray(
            self.excluded & np.array([value == scope for value in scopes], dtype=bool)
        )

    def everything(self, variant: str) -> "Sample":
        return Sample(self, self._positions[variant])

    def before_stopping(self, variant: str) -> "Sample":
        """Without the sessions that ended after an early stop."""
        sample, stop = self.everything(variant), self.last_look(variant)
        return sample.up_to(stop) if stop else sample

    def sample(self, variant: str) -> "Sample":
        """Of those, the ones on tasks that did not fail for everyone."""
        return self.before_stopping(variant).within(self._usable)

    def last_look(self, variant: str) -> Stop | None:
        """Where `--stop-early` ended a variant. A baseline ends with its last comparison."""
        if variant in self.results.stops:
            return self.results.stops[variant]
        for source, names in zip(self.results.sources, self.results.names, strict=True):
            if 0 < len(source.stops) == len(source.planned) - 1 and variant in names.values():
                return max(source.stops.values(), key=lambda stop: stop.sessions)
        return None

    @cached_property
    def _usable(self) -> Mask:
        someones_own = ~self.excluded | self.in_scope("patch")
        attempted = np.bincount(self.task[someones_own], minlength=len(self.task_names)) > 0
        return np.asarray(attempted[self.task] & ~self.in_scope("task"))


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of one variant's sessions."""

    arrays: Arrays
    positions: Integers

    def within(self, mask: Mask) -> "Sample":
        return Sample(self.arrays, self.positions[mask[self.positions]])

    def up_to(self, stop: Stop) -> "Sample":
        trial = self.numbers("trial")
        next_round = self.arrays.on_tasks(stop.next_round)[self.positions]
        return Sample(self.arrays, self.positions[trial <= stop.rounds + next_round])

    @cached_property
    def graded(self) -> "Sample":
        return Sample(self.arrays, self.positions[~self.arrays.excluded[self.positions]])

    @cached_property
    def tasks(self) -> Integers:
        return np.unique(self.arrays.task[self.positions])

    def counts(self, tasks: Integers) -> Counts:
        own = self.arrays.task[self.positions]
        wanted = np.isin(own, tasks)
        places, positions = np.searchsorted(tasks, own[wanted]), self.positions[wanted]
        excluded = self.arrays.excluded[positions]
        passed, graded, left_out = (
            np.bincount(places[mask], minlength=len(tasks))
            for mask in (self.arrays.passed[positions], ~excluded, excluded)
        )
        return Counts(passed, graded, left_out)

    def against(self, baseline: "Sample") -> Pair:
        tasks = np.intersect1d(self.tasks, baseline.tasks, assume_unique=True)
        return Pair(self.counts(tasks), baseline.counts(tasks))

    def numbers(self, name: str) -> Floats:
        return self.arrays.numbers(name)[self.positions]

    def values(self, name: str) -> list[Any]:
        """The sessions' values in a column, or nothing if there is no such column."""
        column = self.arrays.results.columns.get(name)
        return [column[position] for position in self.positions.tolist()] if column else []

    def keys(self, name: str) -> Counter[str]:
        """How many sessions have each key, in a column of mappings."""
        return Counter(key for mapping in self.values(name) if mapping for key in mapping)

    def per_task(self, values: Floats) -> "TaskMeans":
        """Means over the sessions whose value is known. An unknown is never taken for zero."""
        known = np.isfinite(values)
        positions = self.positions[known]
        tasks, places, sessions = np.unique(
            self.arrays.task[positions], return_inverse=True, return_counts=True
        )
        return TaskMeans(
            tasks,
            np.bincount(places, values[known]) / sessions,
            np.bincount(places, self.arrays.passed[positions]) / sessions,
        )

    def spending(self, column: str) -> "TaskMeans":
        return self.graded.per_task(self.graded.numbers(column))

    def metric(self, name: str) -> "TaskMeans":
        values = [(metrics or {}).get(name) for metrics in self.graded.values("metrics")]
        return self.graded.per_task(np.array(values, dtype=float))

    def __len__(self) -> int:
        return len(self.positions)


@dataclass(frozen=True)
class TaskMeans:
    tasks: Integers
    values: Floats
    solved: Floats

    def shared_with(self, other: "TaskMeans") -> "TaskMeans":
        kept = np.isin(self.tasks, other.tasks)
        return TaskMeans(self.tasks[kept], self.values[kept], self.solved[kept])


def _numbered(values: Sequence[str], names: Sequence[str]) -> Integers:
    numbers = {name: number for number, name in enumerate(names)}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
