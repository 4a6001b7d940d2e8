"""95% intervals over tasks. Each function takes one value per task."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Range = tuple[float, float]

RATE = (0.0, 1.0)
DIFFERENCE = (-1.0, 1.0)
UNBOUNDED = (-np.inf, np.inf)
_RESAMPLED_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A mean, and the centre, standard error and degrees of freedom of its interval."""

    mean: float
    centre: float
    error: float
    freedom: float
    ends: Range

    @property
    def z(self) -> float:
        return self.centre / (self.error or 1e-300)

    def interval(self, multiple: float | None = None) -> Interval:
        """Each side is `multiple` standard errors wide; by default, enough for 95%."""
        half = self.error * (t_quantile(0.975, self.freedom) if multiple is None else multiple)
        low, high = max(self.ends[0], self.centre - half), min(self.ends[1], self.centre + half)
        return Interval(self.mean, low, high)


def points_per_unit(scores: Range) -> int:
    """A point is a hundredth of a rate or of a score from 0 to 1, and one unit of any other."""
    return 100 if scores == RATE else 1


def t_quantile(probability: float, freedom: float) -> float:
    return float(special.stdtrit(freedom, probability))


def estimate(values: Floats, ends: Range = UNBOUNDED, weights: Floats | None = None) -> Estimate:
    """Student's t, after adding a made-up task at each end of the range, if there is a range.

    The two extra tasks keep a small suite from looking certain when all its tasks agree.
    """
    weights = np.ones(len(values)) if weights is None else weights
    # Scaled to add up to Kish's effective number of tasks, so that a made-up task weighs as one.
    weights = weights * weights.sum() / (weights**2).sum()
    mean = float(np.average(values, weights=weights))
    if ends != UNBOUNDED:
        values, weights = np.append(values, ends), np.append(weights, (1, 1))
    centre, count = float(np.average(values, weights=weights)), float(weights.sum())
    error = float(np.sqrt(((weights * (values - centre)) ** 2).sum())) / count
    if ends == UNBOUNDED:
        error = error * (count / (count - 1)) ** 0.5 if count > 1 else np.inf
    return Estimate(mean, centre, error, max(1, count - 1), ends)


def bootstrap_interval(values: Floats, seed: int) -> Interval:
    """The classic percentile bootstrap, which is too narrow on small suites."""
    from scipy.stats import bootstrap

    mean = float(values.mean())
    if len(values) < 2:
        return Interval(mean, mean, mean)
    batch, rng = max(1, _RESAMPLED_VALUES_AT_ONCE // len(values)), np.random.default_rng(seed)
    found = bootstrap((values,), np.mean, method="percentile", batch=batch, rng=rng)
    return Interval(mean, *map(float, found.confidence_interval))
