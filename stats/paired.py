"""Variants against a baseline, paired by task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairtrial.stats import intervals
from fairtrial.stats.intervals import DIFFERENCE, RATE, UNBOUNDED, Floats, Integers, Interval, Range
from fairtrial.stats.scores import Scores
from fairtrial.stats.significance import holm, sign_flip_test, sign_test, t_test

ALPHA = 0.05
Verdict = Literal["better", "worse", "inconclusive"]


class TaskTally(NamedTuple):
    wins: int
    losses: int
    ties: int


@dataclass(frozen=True)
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

    @property
    def ends(self) -> Range:
        return DIFFERENCE if self.variant.range == self.baseline.range == RATE else UNBOUNDED

    @cached_property
    def estimate(self) -> intervals.Estimate:
        return intervals.estimate(self.differences, self.ends)

    @property
    def tally(self) -> TaskTally:
        wins, losses = int((self.differences > 0).sum()), int((self.differences < 0).sum())
        return TaskTally(wins, losses, len(self.shared) - wins - losses)

    def worst_case_for(self, verdict: Verdict) -> "Pair":
        """The pair with every exclusion given the score that works against the verdict."""
        if not (self.variant.excluded.any() or self.baseline.excluded.any()):
            return self
        ours, theirs = sorted(self.variant.range, reverse=verdict == "worse")
        return Pair(self.variant.with_exclusions_as(ours), self.baseline.with_exclusions_as(theirs))


@dataclass(frozen=True)
class Method:
    """The default intervals and test, or the classic bootstrap and sign test."""

    bootstrap: bool = False
    seed: int = 0

    def interval(
        self, values: Floats, ends: Range, weights: Floats | None = None
    ) -> Interval | None:
        if not len(values):
            return None
        if self.bootstrap and weights is None:
            return intervals.bootstrap_interval(values, self.seed)
        return intervals.estimate(values, ends, weights).interval()

    def p_value(self, pair: Pair) -> float:
        if self.bootstrap:
            return sign_test(pair.tally.wins, pair.tally.losses)
        if pair.ends == UNBOUNDED:
            return t_test(pair.differences)
        trials = {*pair.variant.counts.tolist(), *pair.baseline.counts.tolist()} - {0}
        return sign_flip_test(pair.differences, math.lcm(*trials), self.seed)


@dataclass(frozen=True)
class Inference:
    # None when the two have no task in common.
    delta: Interval | None
    p: float
    p_holm: float
    verdict: Verdict
    # Why there is no verdict, where the figures alone do not say.
    note: str | None


def compare(pairs: Sequence[Pair], method: Method) -> list[Inference]:
    """One family of comparisons, with at most a 5% chance of any false verdict among them."""
    p_values = [method.p_value(pair) for pair in pairs]
    conclusions = []
    for index, (pair, p_holm) in enumerate(zip(pairs, holm(p_values), strict=True)):
        delta = method.interval(pair.differences, pair.ends)
        verdict = _verdict(delta, p_holm)
        note = None if delta else "the two have no graded task in common"
        if verdict != "inconclusive" and (worst := pair.worst_case_for(verdict)) is not pair:
            family = [*p_values[:index], method.p_value(worst), *p_values[index + 1 :]]
            worst_delta = method.interval(worst.differences, worst.ends)
            if _verdict(worst_delta, holm(family)[index]) != verdict:
                note = (
                    f"it looks {verdict}, but not if the excluded sessions (its own "
                    f"{pair.variant.excluded.sum()}, the baseline's "
                    f"{pair.baseline.excluded.sum()}) had gone the other way"
                )
                verdict = "inconclusive"
        conclusions.append(Inference(delta, p_values[index], p_holm, verdict, note))
    return conclusions


def _verdict(delta: Interval | None, p_holm: float) -> Verdict:
    if delta is None or p_holm >= ALPHA or delta.low <= 0 <= delta.high:
        return "inconclusive"
    return "better" if delta.low > 0 else "worse"
