"""95% intervals over tasks. Each function takes one value per task."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

RATE = (0.0, 1.0)
DIFFERENCE = (-1.0, 1.0)
_RESAMPLED_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Padded:
    """A mean, with the centre and error it has once a pseudo-task sits at each end of its range.

    The two extra tasks keep a small suite from looking certain when all its tasks agree.
    """

    mean: float
    centre: float
    error: float
    freedom: float
    ends: tuple[float, float]

    def interval(self, multiple: float | None = None) -> Interval:
        """`multiple` is how many errors wide each side is; by default, enough for 95%."""
        half = self.error * (t_quantile(0.975, self.freedom) if multiple is None else multiple)
        return Interval(
            self.mean, max(self.ends[0], self.centre - half), min(self.ends[1], self.centre + half)
        )


def t_quantile(probability: float, freedom: float) -> float:
    return float(special.stdtrit(freedom, probability))


def padded(values: Floats, ends: tuple[float, float], weights: Floats | None = None) -> Padded:
    if weights is None:
        weights = np.ones(len(values))
    # Scaled to add up to Kish's effective number of tasks, so that a pseudo-task weighs as one.
    weights = weights * weights.sum() / (weights**2).sum()
    mean = float(np.average(values, weights=weights))
    values, weights = np.append(values, ends), np.append(weights, (1, 1))
    centre, count = float(np.average(values, weights=weights)), float(weights.sum())
    error = float(np.sqrt(((weights * (values - centre)) ** 2).sum())) / count
    return Padded(mean, centre, error, count - 1, ends)


def student_interval(values: Floats) -> Interval:
    """For a quantity with no known range. One task alone gives infinite ends."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Interval(mean, -np.inf, np.inf)
    half = t_quantile(0.975, count - 1) * float(values.std(ddof=1)) / count**0.5
    return Interval(mean, mean - half, mean + half)


def bootstrap_interval(values: Floats, seed: int) -> Interval:
    """The classic percentile bootstrap, which is too narrow on small suites."""
    from scipy.stats import bootstrap

    mean = float(values.mean())
    if len(values) < 2:
        return Interval(mean, mean, mean)
    ends = bootstrap(
        (values,),
        np.mean,
        method="percentile",
        batch=max(1, _RESAMPLED_VALUES_AT_ONCE // len(values)),
        rng=np.random.default_rng(seed),
    ).confidence_interval
    return Interval(mean, float(ends.low), float(ends.high))


def all_pass_chance(passes: Integers, trials: Integers, draws: int) -> Floats:
    """Per task, the chance that `draws` of its trials, picked at random, all passed."""
    chance = np.ones(len(passes))
    for drawn in range(draws):
        chance *= np.maximum(passes - drawn, 0) / (trials - drawn)
    return chance
