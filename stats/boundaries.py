"""How far from zero a statistic must be at each of several looks at the same growing data."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

# No real statistic gets past this, and the tail beyond it is lost in rounding.
_HIGHEST = 8.0
_GRID = 240


def obrien_fleming(progress: Sequence[float], alpha: float) -> tuple[float, ...]:
    """The error spent by each look, very little of it early. `progress` runs from 0 to 1."""
    return tuple((4 * special.ndtr(special.ndtri(alpha / 4) / np.sqrt(progress))).tolist())


@lru_cache(maxsize=256)
def boundaries(information: tuple[float, ...], spent: tuple[float, ...]) -> tuple[float, ...]:
    """Lan and DeMets's two-sided z boundaries, which use up the error `spent` by each look.

    `information`, in any unit, sets the correlation between looks.
    """
    candidates = np.linspace(_HIGHEST, 0, _GRID)
    # The distribution of the running sum under the null, over paths that have crossed no boundary.
    positions, chances = np.zeros(1), np.ones(1)
    found = []
    steps, budgets = np.diff([information, spent], prepend=0)
    for total, step, budget in zip(information, steps, budgets, strict=True):
        spread, scale = math.sqrt(step), math.sqrt(total)
        crossing = 2 * special.ndtr((positions - candidates[:, None] * scale) / spread) @ chances
        wanted, offered = (np.log(np.maximum(value, 1e-300)) for value in (budget, crossing))
        found.append(float(np.interp(wanted, offered, candidates)))
        edges = np.linspace(-found[-1] * scale, found[-1] * scale, _GRID + 1)
        chances = np.diff(special.ndtr((edges[:, None] - positions) / spread) @ chances)
        positions = (edges[1:] + edges[:-1]) / 2
    return tuple(found)
