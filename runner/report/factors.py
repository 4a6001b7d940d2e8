"""A factorial run: each factor's effect, the pairs that cover for each other, and a profile."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from fairtrial.errors import InputError
from fairtrial.runner.report.comparisons import level_for
from fairtrial.runner.report.costs import tokens_per_session_change
from fairtrial.runner.report.findings import Cover, FactorEffect, Factorial, GuardVerdict
from fairtrial.runner.report.model import Comparison
from fairtrial.runner.report.removals import LossBudget, Removal, advise
from fairtrial.runner.report.sample import Sample
from fairtrial.runner.store.designs import FactorialRow
from fairtrial.stats.factorial import design_for
from fairtrial.stats.intervals import Interval, Mask, points_per_unit
from fairtrial.stats.paired import Method, Pair, Verdict
from fairtrial.stats.verdicts import compare, largest_loss

_OPPOSITE: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}


def analyse_factors(
    samples: Mapping[str, Sample], comparisons: list[Comparison], method: Method, tolerance: float
) -> Factorial | None:
    arrays = next(iter(samples.values())).arrays
    rows = {name: row for name in samples if (row := arrays.results.design(name).factorial)}
    if not rows:
        return None
    design = next(iter(rows.values()))
    sessions, on = _sessions(samples, rows)
    level = level_for(arrays.results, *rows)
    sides = [(sessions.where(column), sessions.where(~column)) for column in on.T]
    pairs = [_contrast(*side) for side in sides]
    inferences = compare(pairs, method, [level] * len(pairs))
    effects = [
        FactorEffect(
            **vars(found), factor=factor, tokens_per_session_change=tokens_per_session_change(*side)
        )
        for factor, found, side in zip(design.factors, inferences, sides, strict=True)
    ]
    covers = _covers(design.factors, sessions, on, method, level)

    guards: list[GuardVerdict] = []
    kept = [
        effect.factor for effect in effects if (effect.provisional or effect.verdict) == "better"
    ]
    # Where the baseline has every factor on, a factor stays unless there is a reason to remove it.
    if design.baseline != design.base:
        covering = [cover.factors for cover in covers]
        budget = LossBudget(tolerance, points_per_unit(arrays.range), 0, covering)
        guards = advise(list(map(_removal, effects, pairs, sides)), budget)
        kept = [guard.guard for guard in guards if guard.verdict != "remove"]
    unchanged = len(kept) == len(guards)
    profile = design.baseline if unchanged else "+".join([design.base, *kept])
    found = Factorial(design.baseline, len(sessions.graded.tasks), effects, covers, profile, guards)
    if check := next(
        (c for c in comparisons if (c.variant, c.baseline) == (profile, design.baseline)), None
    ):
        verdict = check.provisional or check.verdict
        loss = -(check.worst_low or 0) * points_per_unit(arrays.range)
        within = check.worst_low is not None and loss < tolerance and guards and verdict != "better"
        return replace(found, confirmation="no worse" if within else verdict)
    return found


def _sessions(samples: Mapping[str, Sample], rows: dict[str, FactorialRow]) -> tuple[Sample, Mask]:
    """All the design's sessions, and for each one, which factors were on."""
    name, design = next(iter(rows.items()))
    if len({row.model_copy(update={"row": 0}) for row in rows.values()}) > 1:
        raise InputError("these results hold several factorial designs; report on one at a time")
    arrays = samples[name].arrays
    positions = np.concatenate([samples[name].positions for name in rows])
    numbers = np.concatenate([np.full(len(samples[n]), row.row) for n, row in rows.items()])
    levels = [design_for(task, len(design.factors), design.seed) for task in arrays.task_names]
    on = np.array(levels)[arrays.task[positions], numbers] if levels else np.empty((0, 0), bool)
    return Sample(arrays, name, positions), on.reshape(len(positions), len(design.factors))


def _contrast(on: Sample, off: Sample) -> Pair:
    """Both halves have the same number of sessions planned, so a shortfall is an exclusion."""
    pair = on.paired_with(off)
    sizes = [side.counts + side.excluded for side in (pair.variant, pair.baseline)]
    full = np.maximum(*sizes)
    return Pair(*(replace(s, excluded=full - s.counts) for s in (pair.variant, pair.baseline)))


def _covers(
    factors: Sequence[str], sessions: Sample, on: Mask, method: Method, level: float
) -> list[Cover]:
    matches = list(combinations(range(len(factors)), 2))
    alike = [on[:, first] == on[:, second] for first, second in matches]
    pairs = [_contrast(sessions.where(same), sessions.where(~same)) for same in alike]
    covers = []
    for (first, second), found in zip(
        matches, compare(pairs, method, [level] * len(pairs)), strict=True
    ):
        if found.delta and (found.provisional or found.verdict) == "worse":
            # The contrast is half of the difference between the two conditional effects.
            interaction = Interval(*(2 * end for end in vars(found.delta).values()))
            either = on[:, first] | on[:, second]
            # Two factors that do harm only together have the same contrast, and cover for nothing.
            helps = sessions.where(either).paired_with(sessions.where(~either))
            if len(helps.shared) and helps.estimate.mean > 0:
                covers.append(Cover((factors[first], factors[second]), interaction, found.p_holm))
    return covers


def _removal(effect: FactorEffect, pair: Pair, sides: tuple[Sample, Sample]) -> Removal:
    without, gain = Pair(pair.baseline, pair.variant), effect.delta
    return Removal(
        guard=effect.factor,
        tasks=len(pair.shared),
        verdict=_OPPOSITE.get(effect.verdict, "inconclusive"),
        p_holm=effect.p_holm,
        delta=Interval(-gain.value, -gain.high, -gain.low) if gain else None,
        worst_loss=largest_loss(without),
        tokens_change=tokens_per_session_change(*reversed(sides)),
    )
