"""From results to the report's figures."""

from collections import Counter
from dataclasses import replace
from itertools import compress

from fairtrial.runner.report.caveats import caveats, changed_tasks
from fairtrial.runner.report.ledger import exclusions, totals
from fairtrial.runner.report.model import ApartCases, Comparison, EarlyEnd, Report
from fairtrial.runner.report.model_use import model_use
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Arrays, Sample, set_apart
from fairtrial.runner.report.summaries import summarise, tokens_change, with_pareto_marks
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import RATE, Interval, estimate
from fairtrial.stats.paired import Method, Pair, compare
from fairtrial.stats.power import Noise, detectable_effect, measure_noise

MAX_K = 3


def analyse(results: Results, wanted_baseline: str | None, method_name: str, seed: int) -> Report:
    method = Method(method_name == "bootstrap", seed)
    baseline = next((v for v in results.variants if v == wanted_baseline), results.variants[0])
    arrays = Arrays(results)
    changed = changed_tasks(results)
    apart = {task for task, group in results.groups.items() if set_apart(group)}
    counted = ~arrays.on_tasks(apart | changed)
    samples = {name: arrays.sample(name).within(counted) for name in results.variants}
    scores = [sample.scores() for sample in samples.values()]
    k = min(MAX_K, max(int(own.counts.max(initial=1)) for own in scores))

    leaks = {
        task: list(record.leaks)
        for run, _ in results.runs
        for task, record in sorted(run.tasks.items())
        if record.leaks
    }
    flagged = {*leaks, *compress(results.column("task"), results.column("flags"))}
    on_flagged = arrays.on_tasks(flagged)
    variants = [summarise(name, samples[name], method, k, on_flagged) for name in samples]

    comparisons, pairs = _comparisons(results, samples, baseline, method)
    # The least sensitive comparison sets the figure, unless it was cut short on purpose.
    sizes = [len(pair.shared) for pair in pairs if len(pair.shared)]
    reference = samples[baseline].graded
    tasks = (max if results.stops else min)(sizes, default=len(reference.tasks))
    design = (tasks, len(reference) / max(1, len(reference.tasks)) or 1, max(1, len(pairs)))
    bounded, noise = arrays.range == RATE, measure_noise(scores, pairs)
    report = Report(
        baseline=baseline,
        method=method_name,
        k=k,
        weighted=any(group.share and not set_apart(group) for group in results.groups.values()),
        score_range=arrays.range,
        variants=with_pareto_marks(variants),
        comparisons=comparisons,
        excluded=exclusions(arrays),
        totals=totals(arrays),
        detectable_effect=detectable_effect(*design, Noise()) if bounded else None,
        detectable_effect_measured=detectable_effect(*design, noise) if bounded else None,
        flagged_tasks=sorted(flagged),
        leaks=leaks,
        apart=_apart_cases(results) if apart else [],
        model_use=model_use(results),
    )
    return replace(report, caveats=list(caveats(report, results, changed, wanted_baseline)))


def _comparisons(
    results: Results, samples: dict[str, Sample], baseline: str, method: Method
) -> tuple[list[Comparison], list[Pair]]:
    stops = {name: stop for name, stop in results.stops.items() if stop.baseline == baseline}
    references = {n: samples[baseline].up_to(stops.get(n)) for n in samples if n != baseline}
    pairs = [samples[name].against(reference) for name, reference in references.items()]
    sequential = stops.keys() | {
        name
        for run, names in results.runs
        if run.manifest.settings.get("stop_early") and names.get(run.manifest.baseline) == baseline
        for name in names.values()
    }
    saving = {name: stop for name, stop in results.stops.items() if stop.saved}
    cut_short = {*saving, *(stop.baseline for stop in saving.values())}
    comparisons = []
    for name, pair, found in zip(references, pairs, compare(pairs, method), strict=True):
        worst = pair.worst_case_for("better")
        comparison = Comparison(
            **vars(found),
            **pair.tally._asdict(),
            variant=name,
            baseline=baseline,
            tasks=len(pair.shared),
            worst_low=worst.estimate.interval().low if len(worst.shared) else None,
            tokens_change=tokens_change(samples[name], references[name]),
            metrics=_metric_changes(samples[name], references[name]),
        )
        if name in sequential:
            comparison = _under_early_stopping(comparison, pair, stops.get(name))
        elif comparison.verdict != "inconclusive" and cut_short & {name, baseline}:
            note = "--stop-early chose when to stop by another comparison, which biases this one"
            comparison = replace(comparison, verdict="inconclusive", note=note)
        comparisons.append(comparison)
    return comparisons, pairs


def _metric_changes(sample: Sample, reference: Sample) -> dict[str, Interval]:
    changes = {}
    for metric in sorted(sample.keys("metrics")):
        column = f"metrics.{metric}"
        ours, theirs = sample.having(column).aligned(reference.having(column))
        if len(ours):
            changes[metric] = estimate(ours.means(column) - theirs.means(column)).interval()
    return changes


def _under_early_stopping(comparison: Comparison, pair: Pair, stop: Stop | None) -> Comparison:
    """Repeated looks spend error, so here a verdict also needs its boundary to be crossed."""
    if comparison.verdict != "inconclusive" and comparison.verdict != (stop and stop.reason):
        note = "it did not cross the stricter boundary that --stop-early sets"
        comparison = replace(comparison, verdict="inconclusive", note=note)
    if not stop or not comparison.delta or not (stop.saved or stop.reason == "equivalent"):
        return comparison
    worst = pair.worst_case_for("better").estimate
    return replace(
        comparison,
        delta=pair.estimate.interval(stop.boundary),
        worst_low=worst.interval(stop.boundary).low,
        stopped=EarlyEnd(stop.reason, stop.boundary, stop.sessions, stop.saved),
    )


def _apart_cases(results: Results) -> list[ApartCases]:
    groups = results.groups.items()
    cells = {task: (why, group.category) for task, group in groups if (why := set_apart(group))}
    sessions = zip(*map(results.column, ("task", "variant", "outcome")), strict=True)
    outcomes = Counter((cells.get(task), variant, outcome) for task, variant, outcome in sessions)
    return [
        ApartCases(*cell, name, outcomes[cell, name, "pass"], outcomes[cell, name, "fail"])
        for cell in sorted(set(cells.values()))
        for name in results.variants
    ]
