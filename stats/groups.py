"""Tasks that come in groups, such as repositories. `groups` has each task's group, numbered."""

import numpy as np

from fairtrial.stats.intervals import Floats, Integers, Interval, Range, estimate, t_quantile

_PERMUTATIONS = 1999
_PERMUTED_VALUES = 20_000_000


def groups_differ(values: Floats, groups: Integers, seed: int) -> float:
    """The chance of group means this far apart if the tasks were dealt to groups at random."""
    sizes, rng = np.maximum(np.bincount(groups), 1), np.random.default_rng(seed)

    def spread(dealt: Floats) -> float:
        return float((np.bincount(groups, dealt - values.mean()) ** 2 / sizes).sum())

    draws, seen = max(199, min(_PERMUTATIONS, _PERMUTED_VALUES // len(values))), spread(values)
    as_far = sum(spread(rng.permutation(values)) >= seen - 1e-12 for _ in range(draws))
    return (as_far + 1) / (draws + 1)


def across_groups(
    values: Floats, groups: Integers, ends: Range, weights: Floats | None = None
) -> Interval | None:
    """The interval for other groups like these, by leaving out one group at a time.

    It is never narrower than the interval over tasks. With one group there is none.
    """
    mass = np.ones(len(values)) if weights is None else weights
    sizes = np.bincount(groups, mass)
    sizes, sums = sizes[sizes > 0], np.bincount(groups, values * mass)[sizes > 0]
    if len(sizes) < 2:
        return None
    usual = estimate(values, ends, weights).interval()
    without = (sums.sum() - sums) / (sizes.sum() - sizes)
    error = float(np.sqrt(((without - usual.value) ** 2).sum() * (1 - 1 / len(sizes))))
    # Uneven groups count as fewer, as in Kish's effective number.
    effective = float(sizes.sum() ** 2 / (sizes**2).sum())
    half = t_quantile(0.975, max(1, effective - 1)) * error
    low, high = min(usual.low, usual.value - half), max(usual.high, usual.value + half)
    return Interval(usual.value, max(ends[0], low), min(ends[1], high))
