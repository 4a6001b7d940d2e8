"""Two-sided p-values for per-task differences, and Holm's adjustment."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

from fairtrial.stats.intervals import Floats, Integers, estimate

# Past this many differing tasks, the sum of their random signs is taken as normal.
MAX_EXACT_TASKS = 2000
_MAX_EXACT_WORK = 10**8
_PERMUTATIONS = 19_999


def sign_test(wins: int, losses: int) -> float:
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def t_test(differences: Floats, weights: Floats | None = None) -> float:
    """Student's, but never below what winning every task would give in the sign test."""
    if not differences.any():
        return 1.0
    found = estimate(differences, weights=weights)
    p = 2 * special.stdtr(found.freedom, -abs(found.mean) / found.error) if found.error else 0
    return max(float(p), sign_test(int(np.count_nonzero(differences)), 0))


def sign_flip_test(differences: Floats, denominator: int, seed: int | None = 0) -> float:
    """The chance of a sum this far from zero if each difference's sign were a coin toss.

    It is exact where the differences are multiples of 1 / `denominator`, and sampled otherwise.
    With no `seed`, an upper bound takes the place of sampling.
    """
    differences = differences[differences != 0]
    sizes = np.abs(differences)
    if not len(sizes) or np.ptp(sizes) < 1e-12:
        return sign_test(int((differences > 0).sum()), int((differences < 0).sum()))
    z = abs(float(differences.sum())) / math.sqrt((sizes**2).sum())
    if len(sizes) > MAX_EXACT_TASKS:
        return 2 * float(special.ndtr(-z))
    if denominator <= _MAX_EXACT_WORK / (len(sizes) * float(sizes.sum())):
        steps = np.rint(differences * denominator)
        if abs(steps - differences * denominator).max() < 1e-6 and steps.all():
            return _exact_sign_flip(steps.astype(np.int64))
    # Hoeffding's bound also serves for a p-value too small for sampling to measure.
    if (bound := min(1.0, 2 * math.exp(-(z**2) / 2))) < 2 / _PERMUTATIONS or seed is None:
        return bound
    from scipy.stats import permutation_test

    flip = partial(permutation_test, permutation_type="samples", n_resamples=_PERMUTATIONS)
    return float(flip((differences,), np.mean, batch=1000, rng=np.random.default_rng(seed)).pvalue)


def holm(p_values: Sequence[float] | Floats) -> Floats:
    values = np.array(p_values, dtype=float)
    order = values.argsort()
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return values.clip(max=1)


def _exact_sign_flip(steps: Integers) -> float:
    steps = steps // math.gcd(*steps.tolist())
    smaller_side = int(min(steps[steps > 0].sum(), -steps[steps < 0].sum()))
    # chances[s] is the chance that the positive steps add up to s. Only the tail is needed.
    chances = np.zeros(smaller_side + 1)
    chances[0] = 1
    for step in np.abs(steps).tolist():
        chances[step:] += chances[:-step].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))
