"""Two-level factorial designs, in which every session has each factor on or off."""

import random
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from fairtrial.hashing import digest
from fairtrial.stats.intervals import Mask

# Paley's construction gives a Plackett-Burman design of p + 1 rows for each of these primes.
_PRIMES = (3, 7, 11, 19, 23, 31)
MAX_FACTORS = _PRIMES[-1]


def design_size(factors: int) -> int:
    """The sessions that one trial of one task takes."""
    return len(_plackett_burman(factors))


@lru_cache(maxsize=4096)
def design_for(task: str, factors: int, seed: int) -> Mask:
    """Whether each factor is on, as row by factor.

    The columns are shuffled and flipped for each task. Otherwise an interaction between two
    factors would bias the same other factors on every task.
    """
    # Stored runs are read with this, and `random()` alone is the same in every version of Python.
    rng, design = random.Random(digest([seed, task])), _plackett_burman(factors)
    rows, columns, flips = (np.array([rng.random() for _ in design]) for _ in range(3))
    chosen = design[rows.argsort()][:, columns[:-1].argsort()[:factors]]
    return np.asarray(chosen ^ (flips[:factors] < 0.5))


def joint_loss(losses: Sequence[tuple[float, float]], correlation: float) -> float:
    """The upper bound of several losses together, from each one's estimate and upper bound.

    An apparent gain is no credit against another loss, since the removals were chosen by them.
    """
    estimates, bounds = np.array(losses).T
    widths = bounds - estimates
    variance = (1 - correlation) * (widths**2).sum() + correlation * widths.sum() ** 2
    together = np.maximum(estimates, 0).sum() + np.sqrt(variance)
    return float(min(together, np.maximum(bounds, 0).sum()))


@cache
def _plackett_burman(factors: int) -> Mask:
    if factors == 1:
        return np.array([[True], [False]])
    prime = next(prime for prime in _PRIMES if prime >= factors)
    first = np.isin(np.arange(prime), np.arange(prime) ** 2 % prime)
    return np.array([*(np.roll(first, shift) for shift in range(prime)), np.zeros(prime, bool)])
