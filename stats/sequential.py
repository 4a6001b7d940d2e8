"""Looking at comparisons before the end without raising the chance of a false verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import special

from fairtrial.stats.intervals import t_quantile
from fairtrial.stats.paired import ALPHA, Method, Pair, Verdict

Reason = Literal["better", "worse", "equivalent", "futile", "inconclusive"]

_EARLY_ROUNDS = (0.25, 0.5, 0.75, 1.5, 2.5)
_EQUIVALENCE_ALPHA = 0.10
_FUTILITY_Z = 1.28
# No real statistic gets past this, and the tail beyond it is lost in rounding.
_HIGHEST_BOUNDARY = 8.0
_GRID = 240


@dataclass(frozen=True)
class Decision:
    reason: Reason
    # The interval that goes with the decision reaches this many standard errors each way.
    boundary: float


@dataclass
class Monitor:
    """Decides, look by look, which of a family of comparisons need no more sessions."""

    tasks: int
    trials: int
    comparisons: int
    margin: float
    futility: bool = True
    rejected: int = 0
    # Sessions per variant at each look, taking every task's first trial before any second.
    looks: list[int] = field(init=False)
    _information: tuple[float, ...] = field(init=False)

    def __post_init__(self) -> None:
        rounds = [*_EARLY_ROUNDS, *range(1, self.trials + 1)]
        self.looks = sorted({math.ceil(r * self.tasks) for r in rounds if r <= self.trials})
        self._information = tuple(_worth(look / self.tasks) / self.trials for look in self.looks)

    def decide(self, look: int, pairs: Mapping[str, Pair]) -> dict[str, Decision]:
        """The decisions at look number `look`. The last look decides all that are left."""
        undecided = {name: pair for name, pair in pairs.items() if len(pair.shared)}
        decisions: dict[str, Decision] = {}
        # As in Holm's method, each verdict leaves a larger share of the error to the others.
        while found := {n: d for n, p in undecided.items() if (d := self._verdict(look, p))}:
            self.rejected += len(found)
            decisions |= found
            undecided = {name: pair for name, pair in undecided.items() if name not in found}
        return decisions | {n: d for n, p in undecided.items() if (d := self._given_up(look, p))}

    @property
    def _alpha(self) -> float:
        return ALPHA / (self.comparisons - self.rejected)

    def _verdict(self, look: int, pair: Pair) -> Decision | None:
        verdict: Verdict = "better" if pair.differences.sum() > 0 else "worse"
        last = look == len(self.looks) - 1
        # At the end it is the usual verdict, with the exact test held to the error that is left.
        level = 2 * self._tail(look, self._alpha) if last else self._alpha
        # The worst case must agree, or an agent could win by having its failures excluded.
        for case in (pair.worst_case_for(verdict), pair):
            boundary = _multiple(ALPHA / 2 if last else self._tail(look, self._alpha), case)
            z = case.estimate.centre / case.estimate.error * (1 if verdict == "better" else -1)
            if z <= boundary or Method().p_value(case) >= level:
                return None
        return Decision(verdict, boundary)

    def _given_up(self, look: int, pair: Pair) -> Decision | None:
        estimate = pair.estimate
        close = _multiple(self._tail(look, _EQUIVALENCE_ALPHA / self.comparisons), pair)
        extremes = (pair.worst_case_for(verdict).estimate for verdict in ("better", "worse"))
        if all(abs(case.centre) + close * case.error < self.margin for case in extremes):
            return Decision("equivalent", close)
        if look == len(self.looks) - 1:
            return Decision("inconclusive", _multiple(ALPHA / 2, pair))
        share = self._information[look]
        final = boundaries(self._information, self._alpha)[-1]
        hopeless = final * math.sqrt(share) - _FUTILITY_Z * math.sqrt(1 - share)
        if self.futility and abs(estimate.centre) / estimate.error < hopeless:
            return Decision("futile", _multiple(self._tail(look, self._alpha), pair))
        return None

    def _tail(self, look: int, alpha: float) -> float:
        return float(special.ndtr(-boundaries(self._information, alpha)[look]))


def _multiple(tail: float, pair: Pair) -> float:
    return -t_quantile(tail, pair.estimate.freedom)


@lru_cache(maxsize=256)
def boundaries(information: tuple[float, ...], alpha: float) -> tuple[float, ...]:
    """Two-sided z boundaries that spend `alpha` in O'Brien and Fleming's way (Lan and DeMets)."""
    spent = 4 * special.ndtr(special.ndtri(alpha / 4) / np.sqrt(information))
    candidates = np.linspace(_HIGHEST_BOUNDARY, 0, _GRID)
    # Where the running sum of a true null may be, and how likely, if it has crossed nothing yet.
    positions, chances = np.zeros(1), np.ones(1)
    found = []
    for share, step, budget in zip(
        information, np.diff(information, prepend=0), np.diff(spent, prepend=0), strict=True
    ):
        spread, scale = math.sqrt(step), math.sqrt(share)
        crossing = 2 * special.ndtr((positions - candidates[:, None] * scale) / spread) @ chances
        wanted, offered = (np.log(np.maximum(value, 1e-300)) for value in (budget, crossing))
        found.append(float(np.interp(wanted, offered, candidates)))
        edges = np.linspace(-found[-1] * scale, found[-1] * scale, _GRID + 1)
        chances = np.diff(special.ndtr((edges[:, None] - positions) / spread) @ chances)
        positions = (edges[1:] + edges[:-1]) / 2
    return tuple(found)


def _worth(rounds: float) -> float:
    """The rounds' information. Tasks weigh the same, so a part round counts for less."""
    whole, part = divmod(rounds, 1)
    return 1 / ((1 - part) / whole + part / (whole + 1)) if whole else part
