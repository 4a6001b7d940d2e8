"""What variants cost, and which of them no other beats on both cost and quality."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fairtrial.runner.report.model import VariantSummary
from fairtrial.runner.report.sample import Sample
from fairtrial.stats.cost import cost_change, cost_per_solved, pareto_front, spending_change
from fairtrial.stats.intervals import Interval, estimate


def per_solved(sample: Sample, column: str) -> Interval | None:
    return cost_per_solved(*sample.spending(column).cost_and_passes(column))


def per_session(sample: Sample, column: str) -> Interval | None:
    spent, _ = sample.spending(column).cost_and_passes(column)
    if not len(spent):
        return None
    found = estimate(spent).interval()
    return replace(found, low=max(0, found.low))


def tokens_change(sample: Sample, baseline: Sample, column: str = "tokens") -> Interval | None:
    """The relative change in what a solved task takes."""
    ours, theirs = sample.spending(column).aligned(baseline.spending(column))
    return cost_change(*ours.cost_and_passes(column), *theirs.cost_and_passes(column))


def tokens_per_session_change(sample: Sample, baseline: Sample) -> Interval | None:
    sides = sample.spending("tokens").aligned(baseline.spending("tokens"))
    return spending_change(*(side.cost_and_passes("tokens")[0] for side in sides))


def priced_in_dollars(variants: list[VariantSummary]) -> bool:
    """Dollars compare different models fairly, so they are the cost wherever all have them."""
    prices = [variant.dollars_per_solved for variant in variants if variant.tokens_per_solved]
    return all(prices) and any(price and price.value for price in prices)


def cost_points(variants: list[VariantSummary]) -> dict[str, tuple[Interval, Interval]]:
    """Each variant's pass rate, or score, and cost of a solved task, where it has both."""
    dollars = priced_in_dollars(variants)
    return {
        variant.name: (quality, cost)
        for variant in variants
        if (cost := variant.dollars_per_solved if dollars else variant.tokens_per_solved)
        # `gold` calls no model, and would push every real variant off the front.
        and variant.tokens_per_solved
        and variant.tokens_per_solved.value
        and (quality := variant.score or variant.pass_rate)
    }


def with_pareto_marks(
    variants: list[VariantSummary], samples: Mapping[str, Sample]
) -> list[VariantSummary]:
    """A variant leaves the front only if another's lead, in cost or quality, is beyond chance."""
    column = "cost" if priced_in_dollars(variants) else "tokens"
    points = {name: (q.value, cost.value) for name, (q, cost) in cost_points(variants).items()}
    rates, costs = np.array(list(points.values())).reshape(-1, 2).T
    leaders = [name for name, on in zip(points, pareto_front(rates, costs), strict=True) if on]

    def beats(leader: str, other: str) -> bool:
        (rate, cost), (other_rate, other_cost) = points[leader], points[other]
        if other in leaders or rate < other_rate - 1e-12 or cost > other_cost:
            return False
        pair = samples[leader].paired_with(samples[other])
        saving = tokens_change(samples[leader], samples[other], column)
        better = len(pair.shared) > 0 and pair.estimate.interval().low > 0
        return better or bool(saving and saving.high < 0)

    front = {name: not any(beats(leader, name) for leader in leaders) for name in points}
    return [replace(variant, pareto=front.get(variant.name)) for variant in variants]
