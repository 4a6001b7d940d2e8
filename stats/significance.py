"""Two-sided p-values for per-task differences, and Holm's adjustment."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from fairtrial.stats.intervals import Floats, Integers

# Past this many differing tasks, the sum of their random signs is taken as normal.
MAX_EXACT_TASKS = 2000
_MAX_EXACT_WORK = 10**8
_PERMUTATIONS = 19_999


def sign_test(wins: int, losses: int) -> float:
    if wins == losses:
        return 1.0
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def sign_flip_test(differences: Floats, denominator: int, seed: int = 0) -> float:
    """The chance of a sum this far from zero if each difference's sign were a coin toss.

    Every difference is a multiple of 1 / `denominator`.
    """
    differences = differences[differences != 0]
    sizes = np.abs(differences)
    if not len(sizes) or np.ptp(sizes) < 1e-12:
        return sign_test(int((differences > 0).sum()), int((differences < 0).sum()))
    if len(sizes) > MAX_EXACT_TASKS:
        return 2 * float(special.ndtr(-abs(differences.sum()) / np.sqrt((sizes**2).sum())))
    # Trial counts so uneven that the differences share no convenient step.
    if denominator > _MAX_EXACT_WORK / (len(sizes) * float(sizes.sum())):
        return _sampled_sign_flip(differences, seed)
    return _exact_sign_flip(np.rint(differences * denominator).astype(np.int64))


def holm(p_values: Sequence[float]) -> list[float]:
    values = np.array(p_values, dtype=float)
    order = values.argsort()
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return [min(1.0, float(value)) for value in values]


def _exact_sign_flip(steps: Integers) -> float:
    steps = steps // math.gcd(*steps.tolist())
    smaller_side = int(min(steps[steps > 0].sum(), -steps[steps < 0].sum()))
    # chances[s]: that the steps which come up positive add up to s. Only the tail is needed.
    chances = np.zeros(smaller_side + 1)
    chances[0] = 1
    for step in np.abs(steps).tolist():
        chances[step:] += chances[:-step].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def _sampled_sign_flip(differences: Floats, seed: int) -> float:
    from scipy.stats import permutation_test

    result = permutation_test(
        (differences,),
        np.mean,
        permutation_type="samples",
        n_resamples=_PERMUTATIONS,
        batch=1000,
        rng=np.random.default_rng(seed),
    )
    return float(result.pvalue)
