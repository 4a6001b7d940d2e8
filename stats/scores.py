"""One variant's sessions, summed by task. Every rate, verdict and decision starts from these."""

from dataclasses import dataclass, replace

import numpy as np

from fairtrial.stats.intervals import RATE, Floats, Integers, Range


def score_of(outcome: str, given: float | None) -> float | None:
    """An exclusion has no score. Unless one is given, a pass scores 1 and a failure 0."""
    return None if outcome == "excluded" else float(outcome == "pass") if given is None else given


def range_of(scores: Floats) -> Range:
    """From 0 to 1, widened to take in any score that lies outside."""
    return float(np.nanmin(scores, initial=0)), float(np.nanmax(scores, initial=1))


@dataclass(frozen=True)
class Scores:
    """Each array has one entry per task. `counts` are the graded sessions."""

    sums: Floats
    squares: Floats
    counts: Integers
    excluded: Integers
    range: Range = RATE
    weights: Floats | None = None

    @staticmethod
    def of(tasks: Integers, scores: Floats, size: int, range: Range = RATE) -> "Scores":
        """From each session's task, numbered below `size`, and its score, or NaN if excluded."""
        graded, known = ~np.isnan(scores), np.nan_to_num(scores)
        sums, squares = (np.bincount(tasks, v, size).astype(float) for v in (known, known**2))
        counts, excluded = (np.bincount(tasks[m], minlength=size) for m in (graded, ~graded))
        return Scores(sums, squares, counts, excluded, range)

    @property
    def means(self) -> Floats:
        """Zero for a task with no graded session."""
        return self.sums / np.maximum(self.counts, 1)

    @property
    def variances(self) -> Floats:
        """The variance between sessions, for each task that has several."""
        repeated = self.counts > 1
        return (self.squares - self.sums * self.means)[repeated] / (self.counts[repeated] - 1)

    def with_exclusions_as(self, score: float) -> "Scores":
        sums, squares = self.sums + self.excluded * score, self.squares + self.excluded * score**2
        counts = self.counts + self.excluded
        return replace(self, sums=sums, squares=squares, counts=counts, excluded=counts * 0)
