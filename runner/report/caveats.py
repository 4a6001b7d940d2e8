"""What a reader must know before believing the numbers."""

from collections.abc import Iterator, Mapping
from unicodedata import normalize

from fairtrial.errors import suggestion
from fairtrial.runner.identity import unlike_conditions
from fairtrial.runner.report.authored import case_caveats, judge_caveats
from fairtrial.runner.report.imported.caveats import source_notes, unlike_limits
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.model_use import model_caveats
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Sample
from fairtrial.runner.report.stored_baseline import changes_on_rerun, has_drifted
from fairtrial.stats.verdicts import significance_level
from fairtrial.text import clipped, count, listed


def caveats(
    report: Report, samples: Mapping[str, Sample], changed: set[str], wanted_baseline: str | None
) -> Iterator[str]:
    results = samples[report.baseline].arrays.results
    if simulated := [name for name in samples if name in results.simulated]:
        whose = "These" if len(simulated) == len(samples) else f"For {listed(simulated)},"
        yield (
            f"SIMULATED MODEL. {whose} numbers come from a simulated model, "
            "and say nothing about a real one."
        )
    yield from judge_caveats(results)
    yield from model_caveats(report.model_use, report.baseline)
    yield from unlike_conditions([run for run, _ in results.runs])
    yield from unlike_limits(results.imported)
    yield from source_notes(results.imported)
    if changed:
        yield f"Left out, because their content differs between sources: {listed(sorted(changed))}."
    if wanted_baseline and wanted_baseline != report.baseline and report.variants:
        hint = suggestion(wanted_baseline, results.variants)
        yield f"No variant is {wanted_baseline!r}{hint}, so the baseline is {report.baseline}."
    if waiting := report.totals.not_run - report.totals.saved:
        yield f"Incomplete: {waiting:,} of {count(report.totals.planned, 'session')} not yet run."
    yield from _sampling(results)
    yield from _stored_baselines(report, samples)
    yield from _exclusions(report)
    if early := [name for name, stop in results.stops.items() if stop.saved]:
        yield (
            f"Stopped early: {listed(early)}. An estimate from a stopped comparison tends to "
            "overstate the difference."
        )
    if report.leaks:
        yield f"The answer may leak in {count(len(report.leaks), 'task')}: {listed(report.leaks)}."
    if flagged := [variant.name for variant in report.variants if variant.flags]:
        yield f"The audit flagged sessions of {listed(flagged)}."
    yield from _seals(report, results)
    if regraded := [each for each in results.column("second_grading") if each]:
        yield (
            "Graded again after a timeout, a crash or a flaky test: "
            f"{count(len(regraded), 'failure')}, "
            f"of which {regraded.count('changed'):,} then passed."
        )
    yield from _test_ids(results)
    yield from case_caveats(results)
    yield from _tables(results)


def changed_tasks(results: Results) -> set[str]:
    """Tasks whose name stands for more than one content."""
    first: dict[tuple[str, str], str] = {}
    return {key[0] for key, found in results.task_hashes if first.setdefault(key, found) != found}


def _sampling(results: Results) -> Iterator[str]:
    for run, _ in results.runs:
        if (limit := run.manifest.settings.get("limit")) and len(run.manifest.tasks) >= limit:
            yield (
                f"--limit took the first {count(limit, 'task')}, which may be unlike the rest of "
                "the suite. --sample draws tasks at random."
            )
    if looks := max(
        (design.earlier_looks for design in results.designs.values()), key=len, default=()
    ):
        sizes = listed([f"{count(k.tasks, 'task')} x {count(k.trials, 'trial')}" for k in looks], 5)
        yield (
            f"Extended after results had been seen, at {sizes}. Each look is another chance of "
            f"a false verdict, so one now needs p below {significance_level(len(looks) + 1):.2g}."
        )


def _stored_baselines(report: Report, samples: Mapping[str, Sample]) -> Iterator[str]:
    for name, sample in samples.items():
        if stored := sample.arrays.results.design(name).stored:
            changes = changes_on_rerun(sample)
            check = "Its check has not run yet."
            if len(changes):
                size = "more than chance explains" if has_drifted(sample) else "which may be chance"
                moved = f"{changes.mean() * report.scale:+.1f} points, {size}"
                check = f"On {count(len(changes), 'task')} run again it moved {moved}."
            if not stored.conditions_checked:
                check += " A table does not say which model and limits made it."
            copied = len(sample.values("copied_from"))
            yield (
                f"{count(copied, 'session')} of {name} came from {stored.source}. Their "
                f"luck repeats in every run that uses them, and the model may have changed. {check}"
            )


def _exclusions(report: Report) -> Iterator[str]:
    excluded = {variant.name: variant.excluded for variant in report.variants}
    on_record = {name: own + excluded[report.baseline] for name, own in excluded.items()}
    if gaps := [c.variant for c in report.comparisons if c.excluded > on_record[c.variant]]:
        yield (
            f"Between {report.baseline} and {listed(gaps)}, some sessions are on one side only. "
            "They count as exclusions on the other."
        )
    if len(set(excluded.values())) > 1:
        most, least = (pick(excluded, key=excluded.__getitem__) for pick in (max, min))
        yield (
            f"Uneven exclusions: from {count(excluded[least], 'session')} of {least} to "
            f"{excluded[most]:,} of {most}. A verdict is firm only if it holds however they "
            "would have ended."
        )
    elif report.totals.excluded * 5 > report.totals.planned:
        yield f"Excluded: {report.totals.excluded:,} of {count(report.totals.planned, 'session')}."
    sizes = {variant.tasks for variant in report.variants}
    sizes |= {comparison.tasks for comparison in report.comparisons}
    if len(sizes) > 1 and not any(comparison.stopped for comparison in report.comparisons):
        yield "The variants were not all graded on the same tasks. Comparisons use those shared."


def _seals(report: Report, results: Results) -> Iterator[str]:
    tasks: dict[str, set[str]] = {}
    for task, seal in zip(results.column("task"), results.columns.get("seal", ()), strict=False):
        if seal:
            tasks.setdefault(seal, set()).add(task)
    if tasks:
        seals = (f"{seal} for {listed(sorted(tasks[seal]))}" for seal in sorted(tasks))
        yield f"Seals that grading ran under: {'; '.join(seals)}."
    figures = [
        f"{variant.name} {theirs.value:.3f} against {ours.value:.3f} here"
        for variant in report.variants
        if (theirs := variant.metrics.get("harbor_reward"))
        and (ours := variant.score or variant.pass_rate)
    ]
    if figures:
        yield f"Mean reward as Harbor grades: {'; '.join(figures)}."


def _test_ids(results: Results) -> Iterator[str]:
    records = [record for run, _ in results.runs for record in run.tasks.values()]
    for fate, found in (
        ("set aside, since the reference never ran them", {r.task: r.set_aside for r in records}),
        ("matched only loosely", {r.task: r.loose_matches for r in records}),
    ):
        if ids := [f"{clipped(test, 60)!r} in {task}" for task in found for test in found[task]]:
            yield f"Test ids {fate}: {listed(sorted(ids))}."


def _tables(results: Results) -> Iterator[str]:
    for source in results.sources:
        if source.ignored_columns:
            yield f"Columns of {source.path} that were not used: {listed(source.ignored_columns)}."
    for kind in ("variant", "task"):
        spellings: dict[str, str] = {}
        for name in sorted(set(results.column(kind))):
            if (first := spellings.setdefault(normalize("NFKC", name).casefold(), name)) != name:
                yield f"Though they read alike, {first} and {name} count as separate {kind}s."
                break
