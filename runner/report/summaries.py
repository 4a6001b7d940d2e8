"""One variant's figures."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from scipy import special

from fairtrial.runner.report.model import Leaderboard, VariantSummary
from fairtrial.runner.report.sample import Mask, Sample
from fairtrial.stats.cost import cost_change, cost_per_solved, pareto_front
from fairtrial.stats.intervals import RATE, UNBOUNDED, Interval, estimate
from fairtrial.stats.paired import Method

_ANSWERS = {True: "yes", False: "no", None: "none"}


def summarise(name: str, sample: Sample, method: Method, k: int, flagged: Mask) -> VariantSummary:
    graded, whole, results = sample.graded, sample.arrays.sample(name), sample.arrays.results
    fired = {guard: graded.numbers(f"guards.{guard}") for guard in sorted(graded.keys("guards"))}
    unflagged = ~flagged[graded.positions] & flagged.any()
    judges: dict[str, Counter[str]] = defaultdict(Counter)
    for judge, answer in (item for own in whole.values("judges") for item in own.items()):
        judges[judge][_ANSWERS[answer]] += 1
    metrics = {metric: sample.means(f"metrics.{metric}") for metric in graded.keys("metrics")}
    return VariantSummary(
        name=name,
        simulated=any(whole.values("simulated")) or name in results.simulated,
        tasks=len(graded.tasks),
        sessions=len(graded),
        excluded=len(sample) - len(graded),
        pass_rate=_mean_of("passed", graded, method),
        score=_mean_of("score", graded, method) if results.scored else None,
        pass_k=_all_pass_rate(graded, k, method),
        tokens_per_solved=_per_solved(sample, "tokens"),
        dollars_per_solved=_per_solved(sample, "cost"),
        sessions_without_tokens=int(np.isnan(graded.numbers("tokens")).sum()),
        cached_share=_cached_share(graded),
        steps=_usual(sample, "steps"),
        seconds=_usual(sample, "seconds"),
        guards={guard: float(np.nansum(times)) / len(graded) for guard, times in fired.items()},
        metrics={m: estimate(metrics[m]).interval() for m in sorted(metrics) if len(metrics[m])},
        endings=dict(Counter(whole.values("stop")).most_common()),
        flags=dict(whole.keys("flags").most_common()),
        judges={judge: dict(answers) for judge, answers in sorted(judges.items())},
        pass_rate_unflagged=_mean_of("passed", graded.where(unflagged), method),
        leaderboard=_leaderboard(whole, results.benchmark_sizes.get(name)),
    )


def tokens_change(sample: Sample, baseline: Sample) -> Interval | None:
    sides = sample.having("tokens").aligned(baseline.having("tokens"))
    return cost_change(*(side.means(column) for side in sides for column in ("tokens", "passed")))


def priced_in_dollars(variants: list[VariantSummary]) -> bool:
    """Dollars compare different models fairly, so they are the cost wherever all have them."""
    prices = [variant.dollars_per_solved for variant in variants if variant.tokens_per_solved]
    return all(prices) and any(price and price.value for price in prices)


def cost_points(variants: list[VariantSummary]) -> dict[str, tuple[float, float]]:
    """Each variant's pass rate, or score, and cost of a solved task, where it has both."""
    dollars = priced_in_dollars(variants)
    return {
        variant.name: (quality.value, cost.value)
        for variant in variants
        if (cost := variant.dollars_per_solved if dollars else variant.tokens_per_solved)
        # `gold` calls no model, and would push every real variant off the front.
        and variant.tokens_per_solved
        and variant.tokens_per_solved.value
        and (quality := variant.score or variant.pass_rate)
    }


def with_pareto_marks(variants: list[VariantSummary]) -> list[VariantSummary]:
    points = cost_points(variants)
    rates, costs = np.array(list(points.values())).reshape(-1, 2).T
    front = dict(zip(points, pareto_front(rates, costs), strict=True))
    return [replace(variant, pareto=front.get(variant.name)) for variant in variants]


def _mean_of(column: str, graded: Sample, method: Method) -> Interval | None:
    scores = graded.scores(column)
    ends = RATE if column == "passed" or scores.range == RATE else UNBOUNDED
    return method.interval(scores.means, ends, scores.weights)


def _all_pass_rate(graded: Sample, k: int, method: Method) -> Interval | None:
    """The chance that `k` of a task's trials, picked at random, all passed."""
    counts = graded.scores().counts
    passes = graded.where(np.repeat(counts >= k, counts)).scores("passed")
    chances = special.comb(passes.sums, k) / special.comb(passes.counts, k)
    return method.interval(chances.astype(float), RATE, passes.weights)


def _per_solved(sample: Sample, column: str) -> Interval | None:
    return cost_per_solved(sample.means(column), sample.having(column).means("passed"))


def _cached_share(graded: Sample) -> float | None:
    cached, prompt = graded.numbers("cached_tokens"), graded.numbers("prompt_tokens")
    # A plain table may give only the total, most of which is prompt.
    prompt = np.where(np.isnan(prompt), graded.numbers("tokens"), prompt)
    known = ~np.isnan(cached) & (prompt > 0)
    return float(cached[known].sum() / prompt[known].sum()) if cached[known].any() else None


def _usual(sample: Sample, column: str) -> float | None:
    return float(means.mean()) if len(means := sample.means(column)) else None


def _leaderboard(sample: Sample, instances: int | None) -> Leaderboard | None:
    # Pooled runs on two benchmarks can have more tasks than either benchmark has.
    if not instances or len(sample.tasks) > instances:
        return None
    resolved = float(sample.scores("passed").with_exclusions_as(0).means.sum())
    return Leaderboard(resolved, instances, resolved / instances)
