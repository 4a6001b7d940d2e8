"""From results to the report's figures."""

import shlex
from collections import Counter
from dataclasses import replace
from itertools import compress

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.breakdown import break_down, repositories
from fairtrial.runner.report.caveats import caveats, changed_tasks
from fairtrial.runner.report.comparisons import compare_with_baseline
from fairtrial.runner.report.costs import with_pareto_marks
from fairtrial.runner.report.factors import analyse_factors
from fairtrial.runner.report.judged_rates import judged_rates
from fairtrial.runner.report.ledger import exclusions, totals
from fairtrial.runner.report.model import ApartCases, Report
from fairtrial.runner.report.model_use import model_use
from fairtrial.runner.report.ranking import rank
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Arrays, Sample, set_apart
from fairtrial.runner.report.summaries import summarise
from fairtrial.stats.intervals import RATE
from fairtrial.stats.paired import Method, Pair
from fairtrial.stats.power import Noise, detectable_effect, measure_noise

MAX_K = 3


def analyse(results: Results, options: DecisionOptions, by: str | None, ranked: bool) -> Report:
    method, arrays = Method(options.method == "bootstrap", options.seed), Arrays(results)
    changed = changed_tasks(results)
    apart = {task for task, group in results.groups.items() if set_apart(group)}
    counted = ~arrays.on_tasks(apart | changed)
    everyone = {name: arrays.sample(name).within(counted) for name in results.variants}
    # A row of a factorial design is a different variant on each task, so it has no rate of its own.
    samples = {name: own for name, own in everyone.items() if not results.design(name).factorial}
    baseline = next(
        n for n in (options.baseline, *samples, *everyone) if n in (samples or everyone)
    )
    scores = [sample.scores() for sample in everyone.values()]
    k = min(MAX_K, max(int(own.counts.max(initial=1)) for own in scores))

    records = [each for run, _ in results.runs for each in sorted(run.tasks.items())]
    leaks = {task: list(record.leaks) for task, record in records if record.leaks}
    unfair = {task: list(record.unfair) for task, record in records if record.unfair}
    flagged = {*leaks, *unfair, *compress(results.column("task"), results.column("flags"))}
    on_flagged = arrays.on_tasks(flagged)
    variants = [summarise(sample, method, k, on_flagged) for sample in samples.values()]
    comparisons, pairs = compare_with_baseline(samples, baseline, method, options.margin)
    size = _size(everyone[baseline].graded, pairs) if samples and arrays.range == RATE else None
    report = Report(
        baseline=baseline,
        method=options.method,
        simulated=bool(results.simulated),
        k=k,
        weighted=any(group.share and not set_apart(group) for group in results.groups.values()),
        score_range=arrays.range,
        scored=results.scored,
        margin=options.margin,
        repositories=repositories(results, arrays.task_names),
        variants=with_pareto_marks(variants, samples),
        comparisons=comparisons,
        excluded=exclusions(arrays),
        retry_commands=[
            f"fairtrial run --out {shlex.quote(str(run.path))} --retry-excluded"
            for run, _ in results.runs
            if run.manifest.only_sessions is None and any(c.provisional for c in comparisons)
        ],
        totals=totals(arrays),
        detectable_effect=size and detectable_effect(*size, Noise()),
        detectable_effect_measured=size and detectable_effect(*size, measure_noise(scores, pairs)),
        flagged_tasks=sorted(flagged),
        leaks=leaks,
        unfair=unfair,
        apart=_apart_cases(results) if apart else [],
        ranking=rank(samples, variants, method) if ranked else [],
        by=by,
        breakdown=break_down(samples, baseline, by, method) if by else [],
        factorial=analyse_factors(everyone, comparisons, method, options.gate_tol),
        model_use=model_use(results),
        judged=list(judged_rates(samples)),
    )
    return replace(report, caveats=list(caveats(report, everyone, changed, options.baseline)))


def _size(baseline: Sample, pairs: list[Pair]) -> tuple[int, float, int]:
    """The tasks, trials and comparisons that decide the smallest detectable effect."""
    sizes = [len(pair.shared) for pair in pairs if len(pair.shared)]
    # The least sensitive comparison sets the figure, unless it was cut short on purpose.
    tasks = (max if baseline.arrays.results.stops else min)(sizes, default=len(baseline.tasks))
    return tasks, len(baseline) / max(1, len(baseline.tasks)) or 1, max(1, len(pairs))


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
