"""From results to the report's figures."""

from collections import Counter
from dataclasses import replace

from fairtrial.runner.report.caveats import caveats, changed_tasks
from fairtrial.runner.report.ledger import exclusions, totals
from fairtrial.runner.report.model import ApartCases, Comparison, EarlyEnd, Report
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Arrays, Sample, set_apart
from fairtrial.runner.report.summaries import summarise, with_pareto_marks
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.cost import cost_change
from fairtrial.stats.intervals import Interval, student_interval
from fairtrial.stats.paired import Finding, Method, Pair, compare
from fairtrial.stats.power import Noise, detectable_effect, measure_noise

MAX_K = 3


def analyse(results: Results, wanted_baseline: str | None, method_name: str, seed: int) -> Report:
    method = Method(method_name == "bootstrap", seed)
    known = wanted_baseline and wanted_baseline in results.variants
    baseline = str(wanted_baseline) if known else results.variants[0]
    arrays = Arrays(results)
    changed = changed_tasks(results)
    apart = {task for task, group in results.groups.items() if set_apart(group)}
    counted = ~arrays.on_tasks(apart | changed)
    samples = {name: arrays.sample(name).within(counted) for name in results.variants}
    counts = [sample.counts(sample.graded.tasks) for sample in samples.values()]
    k = min(MAX_K, max(int(own.graded.max(initial=1)) for own in counts))

    leaks = {
        task: list(record.leaks)
        for run, _ in results.runs
        for task, record in sorted(run.tasks.items())
        if record.leaks
    }
    flagged = {*leaks} | {
        task
        for task, flags in zip(results.column("task"), results.column("flags"), strict=True)
        if flags
    }
    unflagged = ~arrays.on_tasks(flagged) if flagged else None
    variants = [summarise(name, samples[name], method, k, unflagged) for name in samples]

    comparisons, pairs = _comparisons(results, samples, baseline, method)
    # The least sensitive comparison sets the figure, unless it was cut short on purpose.
    sizes = [len(pair.shared) for pair in pairs if len(pair.shared)]
    reference = samples[baseline].graded
    tasks = (max if results.stops else min)(sizes, default=len(reference.tasks))
    design = (tasks, len(reference) / max(1, len(reference.tasks)) or 1, max(1, len(pairs)))
    report = Report(
        baseline=baseline,
        method=method_name,
        k=k,
        weighted=any(group.share and not set_apart(group) for group in results.groups.values()),
        variants=with_pareto_marks(variants),
        comparisons=comparisons,
        excluded=exclusions(arrays),
        totals=totals(arrays),
        detectable_effect=detectable_effect(*design, Noise()),
        detectable_effect_measured=detectable_effect(*design, measure_noise(counts, pairs)),
        flagged_tasks=sorted(flagged),
        leaks=leaks,
        apart=_apart_cases(arrays) if apart else [],
    )
    return replace(report, caveats=list(caveats(report, results, changed, wanted_baseline)))


def tokens_change(sample: Sample, baseline: Sample) -> Interval | None:
    ours, theirs = sample.spending("tokens"), baseline.spending("tokens")
    ours, theirs = ours.shared_with(theirs), theirs.shared_with(ours)
    return cost_change(ours.values, ours.solved, theirs.values, theirs.solved)


def _comparisons(
    results: Results, samples: dict[str, Sample], baseline: str, method: Method
) -> tuple[list[Comparison], list[Pair]]:
    stops = {name: stop for name, stop in results.stops.items() if stop.baseline == baseline}
    references = {
        name: samples[baseline].up_to(stops[name]) if name in stops else samples[baseline]
        for name in samples
        if name != baseline
    }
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
    for name, pair, finding in zip(references, pairs, compare(pairs, method), strict=True):
        comparison = _comparison(name, baseline, pair, finding, samples[name], references[name])
        if name in sequential:
            comparison = _under_early_stopping(comparison, pair, stops.get(name))
        elif comparison.verdict != "inconclusive" and cut_short & {name, baseline}:
            note = "--stop-early chose when to stop by another comparison, which biases this one"
            comparison = replace(comparison, verdict="inconclusive", note=note)
        comparisons.append(comparison)
    return comparisons, pairs


def _comparison(
    name: str, baseline: str, pair: Pair, finding: Finding, sample: Sample, reference: Sample
) -> Comparison:
    metrics = {}
    for metric in sorted(sample.keys("metrics").keys() & reference.keys("metrics")):
        ours, theirs = sample.metric(metric), reference.metric(metric)
        differences = ours.shared_with(theirs).values - theirs.shared_with(ours).values
        if len(differences):
            metrics[metric] = student_interval(differences)
    note = None if finding.delta else "the two have no graded task in common"
    if finding.withheld:
        note = (
            f"it looks {finding.withheld}, but not if the excluded sessions (its own "
            f"{pair.variant.excluded.sum()}, the baseline's {pair.baseline.excluded.sum()}) "
            "had gone the other way"
        )
    worst = pair.worst_case_for("better")
    return Comparison(
        variant=name,
        baseline=baseline,
        tasks=len(pair.shared),
        delta=finding.delta,
        wins=pair.wins,
        losses=pair.losses,
        ties=len(pair.shared) - pair.wins - pair.losses,
        p=finding.p,
        p_holm=finding.p_holm,
        verdict=finding.verdict,
        note=note,
        worst_low=worst.estimate.interval().low if len(worst.shared) else None,
        tokens_change=tokens_change(sample, reference),
        metrics=metrics,
        stopped=None,
    )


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


def _apart_cases(arrays: Arrays) -> list[ApartCases]:
    results = arrays.results
    cells = {
        task: (why, group.category)
        for task, group in results.groups.items()
        if (why := set_apart(group))
    }
    outcomes = Counter(
        (cells[task], variant, outcome)
        for task, variant, outcome in zip(
            *map(results.column, ("task", "variant", "outcome")), strict=True
        )
        if task in cells
    )
    return [
        ApartCases(*cell, name, outcomes[cell, name, "pass"], outcomes[cell, name, "fail"])
        for cell in sorted(set(cells.values()))
        for name in results.variants
    ]
