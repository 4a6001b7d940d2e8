"""A pass rate corrected for the measured errors of the judges that decided it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairtrial.stats.intervals import Floats, Integers, Interval, estimate

_DRAWS = 4000
# A judge that is no better than a coin says nothing, and would divide by zero.
_LEAST_SKILL = 0.02


class Accuracy(NamedTuple):
    """A judge's true-positive and true-negative rates, each with its number of labels."""

    true_positive: float
    positives: int
    true_negative: float
    negatives: int


def corrected_rate(
    tasks: Integers,
    eligible: Floats,
    answers: Floats,
    judges: Sequence[Accuracy],
    weights: Floats | None = None,
) -> Interval:
    """The rate at which sessions are eligible and truly free of every judge's failure.

    Each session has a task, numbered from 0, and is eligible (1) or not (0). `answers` has a column
    for each judge: 1 for yes, 0 for no, and NaN where it was not asked.

    This is Rogan and Gladen's estimate: (TPR - answer) / (TPR + TNR - 1) is an unbiased stand-in
    for "no failure". Judges are taken to err independently. Each side of the interval joins, in
    quadrature, the sampling error over tasks and the doubt about the judges' rates.
    """
    sizes = np.bincount(tasks)
    weights = np.ones(len(sizes)) if weights is None else weights
    patterns, pattern = np.unique(np.nan_to_num(answers, nan=-1), axis=0, return_inverse=True)
    # For each task, the share of its sessions that are eligible and have each pattern of answers.
    shares = np.zeros((len(sizes), len(patterns)))
    np.add.at(shares, (tasks, pattern.ravel()), eligible / sizes[tasks])

    tpr, positives, tnr, negatives = np.array(judges, dtype=float).T
    worth = _worth(patterns, tpr[None], tnr[None])[0]
    sampling = estimate(shares @ worth, (min(0, worth.min()), max(1, worth.max())), weights)
    sampled = sampling.interval()

    rng, shape = np.random.default_rng(0), (_DRAWS, len(judges))
    drawn = (
        rng.beta(rate * labels + 0.5, (1 - rate) * labels + 0.5, shape)
        for rate, labels in ((tpr, positives), (tnr, negatives))
    )
    rates = _worth(patterns, *drawn) @ np.average(shares, axis=0, weights=weights)
    low, high = np.quantile(rates, [0.025, 0.975])
    value = sampled.value
    below = np.hypot(max(0, value - sampled.low), max(0, value - low))
    above = np.hypot(max(0, sampled.high - value), max(0, high - value))
    # The estimate can fall outside what is possible. The interval then keeps its width.
    most = float(np.average(shares.sum(axis=1), weights=weights))
    value = float(np.clip(value, 0, most))
    return Interval(value, float(max(0, value - below)), float(min(1, value + above)))


def _worth(patterns: Floats, tpr: Floats, tnr: Floats) -> Floats:
    """For each draw of the judges' rates, what a session with each pattern counts for."""
    skill = np.maximum(tpr + tnr - 1, _LEAST_SKILL)
    factors = (tpr[:, None] - patterns) / skill[:, None]
    return np.asarray(np.where(patterns < 0, 1, factors).prod(axis=2))
