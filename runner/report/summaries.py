"""One variant's figures."""

from collections import Counter, defaultdict

import numpy as np
from scipy import special

from fairtrial.runner.report.costs import per_session, per_solved
from fairtrial.runner.report.model import Leaderboard, VariantSummary
from fairtrial.runner.report.sample import Sample
from fairtrial.stats.intervals import RATE, UNBOUNDED, Interval, Mask
from fairtrial.stats.paired import Method

_ANSWERS = {True: "yes", False: "no", None: "none"}


def summarise(sample: Sample, method: Method, k: int, flagged: Mask) -> VariantSummary:
    name = sample.variant
    graded, whole, results = sample.graded, sample.arrays.sample(name), sample.arrays.results
    fired = {guard: graded.numbers(f"guards.{guard}") for guard in sorted(graded.keys("guards"))}
    unflagged = ~flagged[graded.positions] & flagged.any()
    judges: dict[str, Counter[str]] = defaultdict(Counter)
    for judge, answer in (item for own in whole.values("judges") for item in own.items()):
        judges[judge][_ANSWERS[answer]] += 1
    metrics = {metric: sample.means(f"metrics.{metric}") for metric in graded.keys("metrics")}
    all_pass, any_pass = _over_k_trials(graded, k, method)
    return VariantSummary(
        name=name,
        simulated=name in results.simulated,
        tasks=len(graded.tasks),
        sessions=len(graded),
        excluded=len(sample) - len(graded),
        pass_rate=_mean_of("passed", graded, method),
        score=_mean_of("score", graded, method) if results.scored else None,
        pass_k=all_pass,
        pass_at_k=any_pass,
        tokens_per_session=per_session(sample, "tokens"),
        dollars_per_session=per_session(sample, "cost"),
        tokens_per_solved=per_solved(sample, "tokens"),
        dollars_per_solved=per_solved(sample, "cost"),
        sessions_without_tokens=int(np.isnan(graded.numbers("tokens")).sum()),
        cached_share=_cached_share(graded),
        steps=_usual(sample, "steps"),
        seconds=_usual(sample, "seconds"),
        guards={guard: float(np.nansum(times)) / len(graded) for guard, times in fired.items()},
        metrics={m: mean for m in sorted(metrics) if (mean := method.interval(metrics[m]))},
        endings=dict(Counter(whole.values("stop")).most_common()),
        flags=dict(whole.keys("flags").most_common()),
        judges={judge: dict(answers) for judge, answers in sorted(judges.items())},
        pass_rate_unflagged=_mean_of("passed", graded.where(unflagged), method),
        leaderboard=_leaderboard(whole, results.benchmark_sizes.get(name)),
    )


def _mean_of(column: str, graded: Sample, method: Method) -> Interval | None:
    scores = graded.scores(column)
    ends = RATE if column == "passed" or scores.range == RATE else UNBOUNDED
    return method.interval(scores.means, ends, scores.weights)


def _over_k_trials(graded: Sample, k: int, method: Method) -> list[Interval | None]:
    """The chances that `k` of a task's trials, picked at random, all passed, and that any did.

    A task with fewer graded trials uses all that it has, since leaving it out would change the
    suite. If over a fifth of the tasks have fewer, there is no figure.
    """
    passes = graded.scores("passed")
    if (passes.counts < k).sum() * 5 > len(passes.counts):
        return [None, None]
    draws = np.minimum(passes.counts, k)
    all_pass, all_fail = (
        np.array(special.comb(alike, draws) / special.comb(passes.counts, draws), dtype=float)
        for alike in (passes.sums, passes.counts - passes.sums)
    )
    return [method.interval(chances, RATE, passes.weights) for chances in (all_pass, 1 - all_fail)]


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
