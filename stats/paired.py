"""Variants against a baseline, paired by task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fairtrial.stats.intervals import (
    DIFFERENCE,
    Floats,
    Integers,
    Interval,
    Padded,
    bootstrap_interval,
    padded,
)
from fairtrial.stats.significance import holm, sign_flip_test, sign_test

ALPHA = 0.05
Verdict = Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class Counts:
    """One variant's sessions on each task."""

    passed: Integers
    graded: Integers
    excluded: Integers

    def counting_exclusions(self, as_passes: bool) -> "Counts":
        return Counts(
            self.passed + self.excluded * as_passes, self.graded + self.excluded, self.excluded * 0
        )


@dataclass(frozen=True)
class Pair:
    """Two variants' counts on the same list of tasks."""

    variant: Counts
    baseline: Counts

    @cached_property
    def shared(self) -> Integers:
        """The positions of the tasks on which both have a graded session."""
        return np.flatnonzero((self.variant.graded > 0) & (self.baseline.graded > 0))

    @cached_property
    def differences(self) -> Floats:
        ours, theirs = (
            side.passed[self.shared] / side.graded[self.shared]
            for side in (self.variant, self.baseline)
        )
        return ours - theirs

    @cached_property
    def estimate(self) -> Padded:
        return padded(self.differences, DIFFERENCE)

    @property
    def wins(self) -> int:
        return int((self.differences > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.differences < 0).sum())

    @cached_property
    def has_exclusions(self) -> bool:
        return bool(self.variant.excluded.any() or self.baseline.excluded.any())

    def worst_case_for(self, verdict: Verdict) -> "Pair":
        """The pair with every exclusion given the outcome that works against the verdict."""
        if not self.has_exclusions:
            return self
        return Pair(
            self.variant.counting_exclusions(as_passes=verdict == "worse"),
            self.baseline.counting_exclusions(as_passes=verdict != "worse"),
        )


@dataclass(frozen=True)
class Method:
    """The default intervals and test, or the classic bootstrap and sign test."""

    bootstrap: bool = False
    seed: int = 0

    def interval(self, values: Floats, ends: tuple[float, float]) -> Interval:
        if self.bootstrap:
            return bootstrap_interval(values, self.seed)
        return padded(values, ends).interval()

    def p_value(self, pair: Pair) -> float:
        if self.bootstrap:
            return sign_test(pair.wins, pair.losses)
        trials = {*pair.variant.graded.tolist(), *pair.baseline.graded.tolist()} - {0}
        return sign_flip_test(pair.differences, math.lcm(*trials), self.seed)


@dataclass(frozen=True)
class Finding:
    # None when the two have no task in common.
    delta: Interval | None
    p: float
    p_holm: float
    verdict: Verdict
    # The verdict that the graded sessions gave, where the exclusions could overturn it.
    withheld: Verdict | None = None


def compare(pairs: Sequence[Pair], method: Method) -> list[Finding]:
    """One family of comparisons, with at most a 5% chance of any false verdict among them."""
    p_values = [method.p_value(pair) for pair in pairs]
    findings = []
    for index, (pair, p_holm) in enumerate(zip(pairs, holm(p_values), strict=True)):
        delta = method.interval(pair.differences, DIFFERENCE) if len(pair.shared) else None
        verdict = _verdict(delta, p_holm)
        withheld = None
        if verdict != "inconclusive" and pair.has_exclusions:
            worst = pair.worst_case_for(verdict)
            family = [*p_values[:index], method.p_value(worst), *p_values[index + 1 :]]
            worst_delta = method.interval(worst.differences, DIFFERENCE)
            if _verdict(worst_delta, holm(family)[index]) != verdict:
                verdict, withheld = "inconclusive", verdict
        findings.append(Finding(delta, p_values[index], p_holm, verdict, withheld))
    return findings


def _verdict(delta: Interval | None, p_holm: float) -> Verdict:
    if delta is None or p_holm >= ALPHA or delta.low <= 0 <= delta.high:
        return "inconclusive"
    return "better" if delta.low > 0 else "worse"
