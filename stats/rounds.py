"""Early stopping for a run that goes through its tasks in rounds, one trial in each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fairtrial.stats.boundaries import boundaries, obrien_fleming
from fairtrial.stats.intervals import Floats, points_per_unit, t_quantile
from fairtrial.stats.monitor import EQUIVALENCE_ALPHA, Decision, Monitor, StoppingRule
from fairtrial.stats.paired import ALPHA, Method, Pair, Verdict
from fairtrial.stats.power import measure_noise

_EARLY_ROUNDS = (0.25, 0.5, 0.75, 1.5, 2.5)
# Futile means under a 10% chance of a verdict by the plan, or under 1% by the measured progress.
_PLANNED_FUTILITY_Z = 1.28
_MEASURED_FUTILITY_Z = 2.33
# Measured progress is trusted only in part: alpha spent too early is lost to the last look.
_TRUST_IN_MEASURE = 0.75
# Bounds on the squared correlation of two looks. Too low a value only makes a boundary stricter.
_SQUARED_CORRELATION = (1e-4, 0.99)


@dataclass
class _History:
    """One comparison's looks so far. It ignores who is ahead, so luck cannot move a boundary."""

    information: tuple[float, ...] = ()
    progress: tuple[float, ...] = ()
    differences: Floats | None = None

    def add(self, pair: Pair, progress: float) -> None:
        now, before = np.zeros(len(pair.variant.counts)), self.differences
        now[pair.shared] = pair.weighted_differences
        information = 1.0
        if before is not None:
            overlap = float(now @ before)
            squared = overlap**2 / float(now @ now * (before @ before)) if overlap > 0 else 0
            information = self.information[-1] / float(np.clip(squared, *_SQUARED_CORRELATION))
        self.information += (information,)
        self.progress += (max((progress, *self.progress)),)
        self.differences = now

    def tail(self, alpha: float) -> float:
        spent = obrien_fleming(self.progress, alpha)
        return float(special.ndtr(-boundaries(self.information, spent)[-1]))


class RoundsMonitor(Monitor):
    def __init__(self, tasks: int, trials: int, rule: StoppingRule) -> None:
        super().__init__(rule)
        self._trials = trials
        rounds = [*_EARLY_ROUNDS, *range(1, trials + 1)]
        self.looks = sorted({math.ceil(r * tasks) for r in rounds if r <= trials})
        self._rounds = [_information(look / tasks) for look in self.looks]
        # Each look's share of the final information, if all trials are independent.
        self.planned = tuple(rounds / trials for rounds in self._rounds)
        self._histories: dict[str, _History] = {}

    def decide(self, look: int, pairs: Mapping[str, Pair]) -> dict[str, Decision]:
        for name, pair in pairs.items():
            if not len(pair.shared):
                continue
            planned = self.planned[look]
            measured = self._measured(look, pair, float(np.mean(pair.differences**2)))
            progress = planned + _TRUST_IN_MEASURE * (measured - planned)
            self._histories.setdefault(name, _History()).add(pair, progress)
        return super().decide(look, pairs)

    def planned_boundaries(self, alpha: float) -> tuple[float, ...]:
        return boundaries(self.planned, obrien_fleming(self.planned, alpha))

    def _measured(self, look: int, pair: Pair, variance: float) -> float:
        """The share of the full run's information that is in, given the differences' variance.

        More trials remove only the noise within tasks. Where variants differ from task to task,
        the first rounds therefore tell most of what all of them will.
        """
        rounds, within = self._rounds[look], measure_noise([pair.variant, pair.baseline]).within
        removable = 2 * within * (1 / max(1, rounds) - 1 / self._trials)
        staying = 1 - removable / variance if variance else 0
        return max(self.planned[look], min(1, rounds) * staying)

    def _leaning(self, pair: Pair) -> Verdict:
        return "better" if pair.estimate.mean > 0 else "worse"

    def _crossed(
        self, look: int, name: str, verdict: Verdict, cases: Sequence[Pair]
    ) -> Decision | None:
        pair = cases[0]
        sign = 1 if verdict == "better" else -1
        z = min(sign * case.estimate.z for case in cases)
        if z <= (usual := _multiple(ALPHA / 2, pair)):
            return None
        tail = self._histories[name].tail(self._alpha)
        # At the end it is the usual verdict, with the exact test held to the error that is left.
        last = look == len(self.looks) - 1
        boundary, level = (usual, 2 * tail) if last else (_multiple(tail, pair), self._alpha)
        if z <= boundary or any(Method().p_value(case) >= level for case in cases):
            return None
        return Decision(verdict, boundary)

    def _given_up(self, look: int, pair: Pair) -> Decision | None:
        close = self._planned_multiple(look, EQUIVALENCE_ALPHA / self._rule.comparisons, pair)
        extremes = (pair.worst_case_for(verdict).estimate for verdict in ("better", "worse"))
        margin = self._rule.margin / points_per_unit(pair.variant.range)
        if all(abs(case.centre) + close * case.error < margin for case in extremes):
            return Decision("equivalent", close)
        if look == len(self.looks) - 1:
            return Decision("inconclusive", _multiple(ALPHA / 2, pair))
        final = self.planned_boundaries(self._alpha)[-1]
        measured = self._measured(look, pair, float(pair.differences.var()))
        rules = ((self.planned[look], _PLANNED_FUTILITY_Z), (measured, _MEASURED_FUTILITY_Z))
        hopeless = max(final * math.sqrt(share) - z * math.sqrt(1 - share) for share, z in rules)
        if self._rule.futility and abs(pair.estimate.z) < hopeless:
            return Decision("futile", self._planned_multiple(look, self._alpha, pair))
        return None

    def _planned_multiple(self, look: int, alpha: float, pair: Pair) -> float:
        boundary = self.planned_boundaries(alpha)[look]
        return _multiple(float(special.ndtr(-boundary)), pair)


def _multiple(tail: float, pair: Pair) -> float:
    return -t_quantile(tail, pair.estimate.freedom)


def _information(rounds: float) -> float:
    """The information in these rounds. Tasks weigh the same, so a partial round adds less."""
    whole, part = divmod(rounds, 1)
    return 1 / ((1 - part) / whole + part / (whole + 1)) if whole else part
