"""Two variants, paired by task."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairtrial.stats import intervals
from fairtrial.stats.intervals import DIFFERENCE, RATE, UNBOUNDED, Floats, Integers, Interval, Range
from fairtrial.stats.scores import Scores
from fairtrial.stats.significance import sign_flip_test, sign_test, t_test

ALPHA = 0.05
Verdict = Literal["better", "worse", "inconclusive"]


class TaskTally(NamedTuple):
    wins: int
    losses: int
    ties: int


@dataclass(frozen=True, eq=False)
class Pair:
    """Two variants' scores on the same list of tasks."""

    variant: Scores
    baseline: Scores

    @cached_property
    def shared(self) -> Integers:
        """The positions of the tasks on which both have a graded session."""
        return np.flatnonzero((self.variant.counts > 0) & (self.baseline.counts > 0))

    @cached_property
    def differences(self) -> Floats:
        differences = (self.variant.means - self.baseline.means)[self.shared]
        # Equal scores that were added in another order must still tie.
        return np.where(abs(differences) < 1e-12, 0, differences)

    @cached_property
    def weights(self) -> Floats | None:
        weights = self.baseline.weights
        return weights[self.shared] if weights is not None and weights[self.shared].any() else None

    @property
    def weighted_differences(self) -> Floats:
        """Their mean is the weighted mean of the differences."""
        if self.weights is None:
            return self.differences
        return self.differences * self.weights / float(self.weights.mean())

    @property
    def ends(self) -> Range:
        return DIFFERENCE if self.variant.range == self.baseline.range == RATE else UNBOUNDED

    @cached_property
    def estimate(self) -> intervals.Estimate:
        return intervals.estimate(self.differences, self.ends, self.weights)

    @property
    def tally(self) -> TaskTally:
        wins, losses = int((self.differences > 0).sum()), int((self.differences < 0).sum())
        return TaskTally(wins, losses, len(self.shared) - wins - losses)

    @cached_property
    def excluded(self) -> int:
        return int(self.variant.excluded.sum() + self.baseline.excluded.sum())

    def worst_case_for(self, verdict: Verdict) -> "Pair":
        """The pair with every exclusion given the score that works against the verdict."""
        return self._filled(*sorted(self.variant.range, reverse=verdict == "worse"))

    def even_handed_cases(self) -> list["Pair"]:
        """The pair with every exclusion on both sides as a failure, and with every one a pass."""
        return [self._filled(score, score) for score in self.variant.range]

    def _filled(self, ours: float, theirs: float) -> "Pair":
        if not self.excluded:
            return self
        return Pair(self.variant.with_exclusions_as(ours), self.baseline.with_exclusions_as(theirs))


@dataclass(frozen=True)
class Method:
    """The default intervals and test, or the classic bootstrap and sign test."""

    bootstrap: bool = False
    seed: int = 0
    # Without sampling, a p-value that cannot be exact is replaced by an upper bound on it.
    sampling: bool = True

    def interval(
        self, values: Floats, ends: Range = UNBOUNDED, weights: Floats | None = None
    ) -> Interval | None:
        if not len(values):
            return None
        if self.bootstrap and weights is None:
            return intervals.bootstrap_interval(values, self.seed)
        return intervals.estimate(values, ends, weights).interval()

    def delta(self, pair: Pair) -> Interval | None:
        return self.interval(pair.differences, pair.ends, pair.weights)

    def p_value(self, pair: Pair) -> float:
        if self.bootstrap and pair.weights is None:
            return sign_test(pair.tally.wins, pair.tally.losses)
        if pair.ends == UNBOUNDED:
            return t_test(pair.differences, pair.weights)
        trials = {*pair.variant.counts.tolist(), *pair.baseline.counts.tolist()} - {0}
        seed = self.seed if self.sampling else None
        return sign_flip_test(pair.weighted_differences, math.lcm(*trials), seed)
