"""The smallest difference in pass rate that a run would detect four times out of five."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fairtrial.stats.intervals import t_quantile
from fairtrial.stats.paired import ALPHA, Pair
from fairtrial.stats.scores import Scores

MAX_TRIALS = 1000
MAX_TASKS = 10**8
_POWER = 0.8
_POWER_Z = 0.84


@dataclass(frozen=True)
class Noise:
    # The variance of one session's outcome, around its task's own pass rate.
    within: float = 0.10
    # The variance, from task to task, of the true difference between two variants.
    between: float = 0.0


def detectable_effect(tasks: int, trials: float, comparisons: int, noise: Noise) -> float | None:
    """None when even winning every task would not be significant."""
    wins_needed = math.ceil(math.log2(2 * comparisons / ALPHA))
    if tasks < wins_needed:
        return None
    z2 = (t_quantile(1 - ALPHA / 2 / comparisons, tasks - 1) + _POWER_Z) ** 2
    variance = noise.between + 2 * noise.within / trials
    by_interval = (z2 + math.sqrt(z2**2 + 4 * (tasks + z2) * z2 * variance)) / (2 * (tasks + z2))
    by_test = float(special.betaincinv(wins_needed, tasks - wins_needed + 1, _POWER))
    return min(1.0, max(by_interval, by_test))


def tasks_needed(effect: float, trials: int, comparisons: int, noise: Noise) -> int | None:
    return _least(lambda n: detectable_effect(n, trials, comparisons, noise), effect, MAX_TASKS)


def trials_needed(effect: float, tasks: int, comparisons: int, noise: Noise) -> int | None:
    return _least(lambda k: detectable_effect(tasks, k, comparisons, noise), effect, MAX_TRIALS)


def measure_noise(variants: Sequence[Scores], pairs: Sequence[Pair] = ()) -> Noise:
    """The noise in an earlier run. A part that the run cannot show keeps its default."""
    variances = np.concatenate([scores.variances for scores in variants])
    within = max(0.0, float(variances.mean())) if len(variances) else Noise.within
    excess = [
        pair.differences.var(ddof=1)
        - within * np.mean(1 / pair.variant.counts[pair.shared])
        - within * np.mean(1 / pair.baseline.counts[pair.shared])
        for pair in pairs
        if len(pair.shared) > 1
    ]
    return Noise(within, max(0.0, float(np.mean(excess))) if excess else Noise.between)


def _least(detectable: Callable[[int], float | None], effect: float, most: int) -> int | None:
    def enough(size: int) -> bool:
        return (detectable(size) or math.inf) <= effect

    return bisect.bisect_left(range(most), True, lo=1, key=enough) if enough(most) else None
