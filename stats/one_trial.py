"""Early stopping for one trial of a large suite, where the tasks run so far are a sample of it.

Once the baseline has run every task, a regression on its outcomes predicts how a variant would do
on the tasks that the variant has not run. That narrows the estimate sooner than pairing does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from fairtrial.stats.boundaries import boundaries
from fairtrial.stats.intervals import Floats, Interval, Mask, points_per_unit
from fairtrial.stats.monitor import EQUIVALENCE_ALPHA, Decision, Monitor, Reason, StoppingRule
from fairtrial.stats.paired import Method, Pair, Verdict

# The error control is asymptotic. benchmarks/error_rates.py checks it from this size up.
MIN_TASKS = 200
SHARES = tuple(percent / 100 for percent in (4, 6, 8, 11, 15, 20, 26, 33, 41, 50, 60, 72, 85, 100))
_FIRST_SHARE_TO_GIVE_UP = 0.11
_FUTILE_CHANCE = 0.06
_MOST_SIMILAR_SYSTEMS = 20
# Two made-up disagreements keep a sample in which every task agrees from looking certain.
_MADE_UP_SQUARES = 2


def one_trial_boundaries(alpha: float) -> tuple[float, ...]:
    return boundaries(SHARES, tuple(alpha * share**2 for share in SHARES))


@dataclass(frozen=True)
class _Projection:
    """The sum of the differences over the whole suite, as the tasks run so far predict it."""

    tasks: float
    total: float
    # Its variance by the agents' luck once every task has run, and by which tasks have run so far.
    final_variance: float
    sampling_variance: float

    @property
    def error(self) -> float:
        return math.sqrt(self.final_variance + self.sampling_variance) or 1.0

    def interval(self, multiple: float) -> Interval:
        mean, half = self.total / self.tasks, multiple * self.error / self.tasks
        return Interval(mean, mean - half, mean + half)


class OneTrialMonitor(Monitor):
    def __init__(
        self, tasks: int, rule: StoppingRule, whole_baseline: bool, earlier: Floats | None = None
    ) -> None:
        """`earlier` has other systems' scores, as system by task, with NaN where one has none."""
        super().__init__(rule)
        self.looks = [math.ceil(round(share * tasks, 6)) for share in SHARES]
        self._tasks, self._whole_baseline, self._earlier = tasks, whole_baseline, earlier
        self._ease: Floats | None = None
        # A look asks for the same few projections several times.
        self._project = lru_cache(maxsize=3 * rule.comparisons + 3)(self._projection)

    def _leaning(self, pair: Pair) -> Verdict:
        return "better" if self._project(pair).total > 0 else "worse"

    def _crossed(
        self, look: int, name: str, verdict: Verdict, cases: Sequence[Pair]
    ) -> Decision | None:
        sign, boundary = 1 if verdict == "better" else -1, one_trial_boundaries(self._alpha)[look]
        if any(sign * each.total <= boundary * each.error for each in map(self._project, cases)):
            return None
        if SHARES[look] == 1 and any(Method().p_value(case) >= self._alpha for case in cases):
            return None
        return self._decision(verdict, cases[0], one_trial_boundaries(self._rule.alpha)[look])

    def _given_up(self, look: int, pair: Pair) -> Decision | None:
        if SHARES[look] < _FIRST_SHARE_TO_GIVE_UP:
            return None
        close = one_trial_boundaries(EQUIVALENCE_ALPHA / self._rule.comparisons)[look]
        low = self._project(pair.worst_case_for("better")).interval(close).low
        high = self._project(pair.worst_case_for("worse")).interval(close).high
        if max(-low, high) < self._rule.margin / points_per_unit(pair.variant.range):
            return self._decision("equivalent", pair, close)
        usual = one_trial_boundaries(self._rule.alpha)[look]
        if SHARES[look] == 1:
            return self._decision("inconclusive", pair, usual)
        found = self._project(pair)
        needed = one_trial_boundaries(self._alpha)[-1] * math.sqrt(found.final_variance)
        distances = np.array([found.total - needed, -found.total - needed])
        chance = special.ndtr(distances / math.sqrt(found.sampling_variance or 1)).sum()
        if self._rule.futility and chance < _FUTILE_CHANCE:
            return self._decision("futile", pair, usual)
        return None

    def _decision(self, reason: Reason, pair: Pair, boundary: float) -> Decision:
        found = self._project(pair)
        wide, (least, most) = found.interval(boundary), pair.ends
        delta = Interval(*(min(most, max(least, end)) for end in vars(wide).values()))
        p = 2 * float(special.ndtr(-abs(found.total) / found.error))
        return Decision(reason, boundary, delta=delta, p=p)

    def _projection(self, pair: Pair) -> _Projection:
        outcomes = np.concatenate([pair.variant.sums, pair.baseline.sums])
        # The regression's variances hold for scores of 0 and 1 alone.
        if self._whole_baseline and ((outcomes == 0) | (outcomes == 1)).all():
            return self._by_regression(pair)
        share = np.count_nonzero(pair.variant.counts + pair.variant.excluded) / self._tasks
        squares = float(pair.differences @ pair.differences)
        sampling = (_MADE_UP_SQUARES + squares) * (1 - share) / share**2
        total = float(pair.differences.sum()) / share
        return _Projection(len(pair.shared) / share, total, squares / share, sampling)

    def _by_regression(self, pair: Pair) -> _Projection:
        known = pair.baseline.counts > 0
        base, ran = pair.baseline.sums[known], pair.variant.counts[known] > 0
        columns = [np.ones(len(base)), base]
        if self._earlier is not None:
            if self._ease is None:
                self._ease = _ease_of_tasks(self._earlier, pair.baseline.sums, known)
            columns += list(self._ease[:, known])
        predictors, outcomes = np.column_stack(columns), pair.variant.sums[known][ran]
        solver = np.linalg.pinv(predictors[ran])
        fits = predictors @ (solver @ outcomes)
        leverages = np.minimum((predictors[ran] * solver.T).sum(axis=1), 0.99)
        squares = float((((outcomes - fits[ran]) / (1 - leverages)) ** 2).sum())
        total, share = float((fits - base).sum()), float(ran.mean())
        disagreements = float((fits * (1 - base) + (1 - fits) * base).sum())
        sampling = (_MADE_UP_SQUARES + squares) * (1 - share) / share**2
        return _Projection(len(base), total, max(abs(total), disagreements), sampling)


def _ease_of_tasks(earlier: Floats, baseline: Floats, known: Mask) -> Floats:
    """Each task's mean score among the earlier systems most like the baseline, and among all.

    The second helps to predict a variant that is far from the baseline.
    """
    # A gap is filled with its system's mean, which says nothing about the task.
    filled = np.where(np.isnan(earlier), np.nanmean(earlier, axis=1, keepdims=True), earlier)
    distances = abs(filled - baseline)[:, known].sum(axis=1)
    nearest = np.argsort(distances, kind="stable")[:_MOST_SIMILAR_SYSTEMS]
    return np.array([filled[nearest].mean(axis=0), filled.mean(axis=0)])
