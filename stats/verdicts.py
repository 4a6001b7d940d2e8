"""Verdicts on a family of comparisons, and how far exclusions could overturn them."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from fairtrial.stats.intervals import UNBOUNDED, Integers, Interval, t_quantile
from fairtrial.stats.paired import ALPHA, Method, Pair, Verdict
from fairtrial.stats.scores import Scores
from fairtrial.stats.significance import holm

# However often an unfinished run is looked at, chance crosses this boundary once in 100 runs.
_UNFINISHED_BOUNDARY = 2.81
# With fewer tasks, even winning every one would not be significant.
FEWEST_TASKS = 6


@dataclass(frozen=True)
class Inference:
    # None when the two have no task in common.
    delta: Interval | None
    p: float
    p_holm: float
    verdict: Verdict
    # The verdict, where only exclusions that went mostly against it could overturn it.
    provisional: Verdict | None
    # Why there is no verdict, where the figures alone do not say.
    note: str | None


def significance_level(look: int = 1, finished: float = 1) -> float:
    """The p-value that a verdict needs at a run's nth look, with this share of it finished.

    Nobody knows at the first look that the run will be extended, so that look has the usual
    level, and later looks have little.
    """
    level = ALPHA / look**2
    if finished >= 1:
        return level
    tail = special.ndtr(-_UNFINISHED_BOUNDARY / math.sqrt(max(finished, 1e-9)))
    return 2 * float(tail) * level / ALPHA


def compare(
    pairs: Sequence[Pair], method: Method, levels: Sequence[float] | None = None, notes: bool = True
) -> list[Inference]:
    """One family of comparisons, with at most a 5% chance of any false verdict among them.

    Without `notes`, the slow search for what would overturn a provisional verdict is skipped.
    """
    p_values = np.array([method.p_value(pair) for pair in pairs])

    def holds(index: int, level: float, verdict: Verdict, case: Pair) -> bool:
        if _direction(method.delta(case)) != verdict or (p := method.p_value(case)) >= level:
            return False
        others = np.delete(p_values, index)
        return p * len(pairs) < level or holm(np.append(others, p))[-1] < level

    inferences = []
    for index, (pair, p_holm) in enumerate(zip(pairs, holm(p_values).tolist(), strict=True)):
        delta, level = method.delta(pair), ALPHA if levels is None else levels[index]
        verdict = _direction(delta) if p_holm < level else "inconclusive"
        note = None if delta else "the two have no graded task in common"
        found = Inference(delta, float(p_values[index]), p_holm, verdict, None, note)
        if verdict != "inconclusive" and pair.excluded:
            found = _given_exclusions(found, pair, partial(holds, index, level, verdict), notes)
        inferences.append(found)
    return inferences


def largest_loss(pair: Pair, tail: float = ALPHA / 2) -> float:
    """The largest loss that cannot be ruled out, however the excluded sessions would have ended."""
    worst = pair.worst_case_for("better")
    if not len(worst.shared) or (worst.ends == UNBOUNDED and len(worst.shared) < FEWEST_TASKS):
        return math.inf
    return -worst.estimate.interval(-t_quantile(tail, worst.estimate.freedom)).low


def _given_exclusions(
    found: Inference, pair: Pair, holds: Callable[[Pair], bool], notes: bool
) -> Inference:
    verdict = found.verdict
    if holds(pair.worst_case_for(verdict)):
        return found
    if not all(map(holds, pair.even_handed_cases())):
        note = (
            f"it looks {verdict}, but not once the excluded or missing sessions (its own "
            f"{pair.variant.excluded.sum():,}, the baseline's {pair.baseline.excluded.sum():,}) "
            "are counted as failures, or as passes"
        )
        return replace(found, verdict="inconclusive", note=note)
    if not notes:
        return replace(found, verdict="inconclusive", provisional=verdict)
    fewest = bisect.bisect_left(
        range(pair.excluded), True, key=lambda n: not holds(_against(pair, verdict, n))
    )
    note = (
        f"{verdict}, unless {fewest:,} of the {pair.excluded:,} excluded sessions went against it"
    )
    return replace(found, verdict="inconclusive", provisional=verdict, note=note)


def _against(pair: Pair, verdict: Verdict, sessions: int) -> Pair:
    """The pair if this many excluded sessions went against the verdict, and the rest for it."""
    sides = (pair.variant, pair.baseline)
    excluded = np.concatenate([side.excluded for side in sides])
    # A session on a task with few sessions moves the mean most, so those go against it first.
    order = np.argsort(np.concatenate([s.counts for s in sides]) + excluded, kind="stable")
    chosen = np.bincount(np.repeat(order, excluded[order])[:sessions], minlength=len(excluded))
    ours, theirs = np.split(chosen, 2)
    bad, good = sorted(pair.variant.range, reverse=verdict == "worse")
    return Pair(_filled(pair.variant, ours, bad, good), _filled(pair.baseline, theirs, good, bad))


def _filled(scores: Scores, some: Integers, with_score: float, the_rest: float) -> Scores:
    partly = replace(scores, excluded=some).with_exclusions_as(with_score)
    return replace(partly, excluded=scores.excluded - some).with_exclusions_as(the_rest)


def _direction(delta: Interval | None) -> Verdict:
    if delta is None or delta.low <= 0 <= delta.high:
        return "inconclusive"
    return "better" if delta.low > 0 else "worse"
