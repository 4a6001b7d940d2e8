"""Looking at comparisons before the end without raising the chance of a false verdict."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fairtrial.stats.intervals import Interval
from fairtrial.stats.paired import ALPHA, Pair, Verdict

Reason = Literal["better", "worse", "equivalent", "futile", "inconclusive"]

EQUIVALENCE_ALPHA = 0.10


@dataclass(frozen=True)
class StoppingRule:
    comparisons: int
    # Points within which two variants are equivalent.
    margin: float = 5.0
    # Whether to give up a comparison that is very unlikely to reach a verdict.
    futility: bool = True
    alpha: float = ALPHA


@dataclass(frozen=True)
class Decision:
    reason: Reason
    # The interval that goes with the decision reaches this many standard errors each way.
    boundary: float
    # The verdict that crossed its boundary, unless the exclusions went mostly against it.
    provisional: Verdict | None = None
    # Given where the decision rests on more than the paired differences so far.
    delta: Interval | None = None
    p: float | None = None


class Monitor(ABC):
    """Decides, look by look, which of a family of comparisons need no more sessions."""

    # Sessions per variant at each look, taking every task's first trial before any second.
    looks: Sequence[int]

    def __init__(self, rule: StoppingRule) -> None:
        self._rule, self._rejected = rule, 0

    def decide(self, look: int, pairs: Mapping[str, Pair]) -> dict[str, Decision]:
        """Call this for each look in order. The last look ends every comparison."""
        undecided = {name: pair for name, pair in pairs.items() if len(pair.shared)}
        decisions: dict[str, Decision] = {}
        # As in Holm's method, each verdict leaves a larger share of the error to the others.
        while found := {n: d for n, p in undecided.items() if (d := self._firm(look, n, p))}:
            self._rejected += len(found)
            decisions |= found
            undecided = {name: pair for name, pair in undecided.items() if name not in found}
        for name, pair in undecided.items():
            if ending := self._given_up(look, pair):
                verdict = self._leaning(pair)
                crossed = self._crossed(look, name, verdict, [pair, *pair.even_handed_cases()])
                decisions[name] = replace(ending, provisional=verdict if crossed else None)
        return decisions

    def _firm(self, look: int, name: str, pair: Pair) -> Decision | None:
        verdict = self._leaning(pair)
        # The worst case must agree, or an agent could win by having its failures excluded.
        worst = [pair.worst_case_for(verdict)] if pair.excluded else []
        return self._crossed(look, name, verdict, [pair, *worst])

    @property
    def _alpha(self) -> float:
        return self._rule.alpha / (self._rule.comparisons - self._rejected)

    @abstractmethod
    def _leaning(self, pair: Pair) -> Verdict: ...

    @abstractmethod
    def _crossed(
        self, look: int, name: str, verdict: Verdict, cases: Sequence[Pair]
    ) -> Decision | None:
        """The verdict, if every case is past the boundary. The first case is the graded one."""

    @abstractmethod
    def _given_up(self, look: int, pair: Pair) -> Decision | None:
        """The ending of a comparison that has no verdict and needs no more sessions."""
