"""One variant's figures."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fairtrial.runner.report.model import Leaderboard, VariantSummary
from fairtrial.runner.report.sample import Mask, Sample
from fairtrial.stats.cost import cost_per_solved, pareto_front
from fairtrial.stats.intervals import (
    RATE,
    Floats,
    Integers,
    Interval,
    all_pass_chance,
    padded,
    student_interval,
)
from fairtrial.stats.paired import Method

_ANSWERS = {True: "yes", False: "no", None: "none"}


def summarise(
    name: str, sample: Sample, method: Method, k: int, unflagged: Mask | None
) -> VariantSummary:
    graded, whole = sample.graded, sample.arrays.sample(name)
    counts = graded.counts(graded.tasks)
    enough = counts.graded >= k
    all_pass = all_pass_chance(counts.passed[enough], counts.graded[enough], k)
    fired: Counter[str] = Counter()
    for guards in graded.values("guards"):
        fired.update(guards)
    judges: dict[str, Counter[str]] = {}
    for answers in whole.values("judges"):
        for judge, answer in (answers or {}).items():
            judges.setdefault(judge, Counter())[_ANSWERS[answer]] += 1
    metrics = {metric: sample.metric(metric).values for metric in sorted(graded.keys("metrics"))}
    return VariantSummary(
        name=name,
        simulated=_simulated(name, whole),
        tasks=len(graded.tasks),
        sessions=len(graded),
        excluded=len(sample) - len(graded),
        pass_rate=_pass_rate(graded, method),
        pass_k=_rate(all_pass, graded.tasks[enough], graded, method),
        tokens_per_solved=_per_solved(sample, "tokens"),
        dollars_per_solved=_per_solved(sample, "cost"),
        sessions_without_tokens=int(np.isnan(graded.numbers("tokens")).sum()),
        cached_share=_cached_share(graded),
        steps=_mean(sample.spending("steps").values),
        seconds=_mean(sample.spending("seconds").values),
        guards={guard: fired[guard] / len(graded) for guard in sorted(fired)},
        metrics={name: student_interval(means) for name, means in metrics.items() if len(means)},
        endings=dict(Counter(filter(None, whole.values("stop"))).most_common()),
        flags=dict(whole.keys("flags").most_common()),
        judges={judge: dict(answers) for judge, answers in sorted(judges.items())},
        pass_rate_unflagged=(
            None if unflagged is None else _pass_rate(graded.within(unflagged), method)
        ),
        leaderboard=_leaderboard(whole, sample.arrays.results.benchmark_sizes.get(name)),
    )


def priced_in_dollars(variants: list[VariantSummary]) -> bool:
    """Dollars compare different models fairly, so they are the cost wherever all have them."""
    costed = [variant for variant in variants if variant.tokens_per_solved]
    return all(variant.dollars_per_solved for variant in costed) and any(
        variant.dollars_per_solved and variant.dollars_per_solved.value for variant in variants
    )


def cost_points(variants: list[VariantSummary]) -> dict[str, tuple[float, float]]:
    """Each variant's pass rate and cost of a solved task, where it has both."""
    dollars = priced_in_dollars(variants)
    return {
        variant.name: (variant.pass_rate.value, cost.value)
        for variant in variants
        if (cost := variant.dollars_per_solved if dollars else variant.tokens_per_solved)
        # `gold` calls no model, and would push every real variant off the front.
        and variant.tokens_per_solved
        and variant.tokens_per_solved.value
        and variant.pass_rate
    }


def with_pareto_marks(variants: list[VariantSummary]) -> list[VariantSummary]:
    points = cost_points(variants)
    rates, costs = np.array(list(points.values())).reshape(-1, 2).T
    front = dict(zip(points, pareto_front(rates, costs), strict=True))
    return [replace(variant, pareto=front.get(variant.name)) for variant in variants]


def _simulated(name: str, sample: Sample) -> bool:
    return any(sample.values("simulated")) or any(
        run.manifest.variants[own].simulated
        for run, names in sample.arrays.results.runs
        for own in names
        if names[own] == name
    )


def _pass_rate(graded: Sample, method: Method) -> Interval | None:
    counts = graded.counts(graded.tasks)
    return _rate(counts.passed / counts.graded, graded.tasks, graded, method)


def _rate(values: Floats, tasks: Integers, sample: Sample, method: Method) -> Interval | None:
    if not len(values):
        return None
    if groups := sample.arrays.results.groups:
        own = [groups.get(sample.arrays.task_names[task]) for task in tasks]
        sizes = Counter(group.category for group in own if group)
        weights = np.array([group.share / sizes[group.category] for group in own if group])
        if len(weights) == len(values) and weights.any():
            return padded(values, RATE, weights).interval()
    return method.interval(values, RATE)


def _per_solved(sample: Sample, column: str) -> Interval | None:
    spent = sample.spending(column)
    return cost_per_solved(spent.values, spent.solved)


def _cached_share(graded: Sample) -> float | None:
    cached, prompt = graded.numbers("cached_tokens"), graded.numbers("prompt_tokens")
    # A plain table may give only the total, most of which is prompt.
    prompt = np.where(np.isnan(prompt), graded.numbers("tokens"), prompt)
    known = ~np.isnan(cached) & (prompt > 0)
    return float(cached[known].sum() / prompt[known].sum()) if cached[known].any() else None


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _leaderboard(sample: Sample, instances: int | None) -> Leaderboard | None:
    # More tasks than that are not one benchmark's, as when runs on two of them are pooled.
    if not instances or len(sample.tasks) > instances:
        return None
    counts = sample.counts(sample.tasks).counting_exclusions(as_passes=False)
    resolved = float((counts.passed / counts.graded).sum())
    return Leaderboard(resolved, instances, resolved / instances)
