"""Each variant against the baseline, allowing for how its sessions came to be run."""

import math
from collections.abc import Mapping
from dataclasses import replace

from fairtrial.runner.report.costs import tokens_change
from fairtrial.runner.report.model import Comparison, EarlyEnd
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Sample
from fairtrial.runner.report.stored_baseline import has_drifted
from fairtrial.runner.report.why import why
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Interval, points_per_unit
from fairtrial.stats.paired import ALPHA, Method, Pair
from fairtrial.stats.significance import holm
from fairtrial.stats.verdicts import compare, largest_loss, significance_level

_BIASED = "--stop-early chose when to stop by another comparison, which biases this one"
_NOT_CROSSED = "it did not cross the stricter boundary that --stop-early sets"
_DRIFTED = "the stored baseline did not score the same when part of it was run again"


def compare_with_baseline(
    samples: Mapping[str, Sample], baseline: str, method: Method, margin: float
) -> tuple[list[Comparison], list[Pair]]:
    if len(samples) < 2:
        return [], []
    results = samples[baseline].arrays.results
    stops = {name: stop for name, stop in results.stops.items() if stop.baseline == baseline}
    references = {n: samples[baseline].up_to(stops.get(n)) for n in samples if n != baseline}
    pairs = [samples[name].against(reference) for name, reference in references.items()]
    levels = [level_for(results, name, baseline) for name in references]
    monitored = stops.keys() | {
        name
        for run, names in results.runs
        if run.manifest.settings.get("stop_early") and names.get(run.manifest.baseline) == baseline
        for name in names.values()
    }
    saving = {name: stop for name, stop in results.stops.items() if stop.saved}
    cut_short = {*saving, *(stop.baseline for stop in saving.values() if not stop.whole_baseline)}
    drifted = {name for name, sample in samples.items() if has_drifted(sample)}

    comparisons = []
    inferences = compare(pairs, method, levels)
    for name, pair, level, found in zip(references, pairs, levels, inferences, strict=True):
        loss = largest_loss(pair, min(level / 2, level / len(pairs)))
        comparison = Comparison(
            **vars(found),
            **pair.tally._asdict(),
            variant=name,
            baseline=baseline,
            tasks=len(pair.shared),
            looks=_looks(results, name, baseline),
            level=level,
            excluded=pair.excluded,
            worst_low=-usual if math.isfinite(usual := largest_loss(pair)) else None,
            no_worse=loss * points_per_unit(pair.variant.range) < margin,
            tokens_change=tokens_change(samples[name], references[name]),
            metrics=_metric_changes(samples[name], references[name], method),
            why=why(samples[name], references[name]),
        )
        if name in monitored:
            comparison = _under_early_stopping(comparison, pair, stops.get(name))
        elif cut_short & {name, baseline}:
            comparison = _withheld(comparison, _BIASED)
        elif not found.note and level <= found.p_holm < ALPHA:
            cause = "an extended" if results.finished(name, baseline) == 1 else "an unfinished"
            comparison = replace(comparison, note=f"{cause} run needs p below {level:.2g}")
        comparisons.append(
            _withheld(comparison, _DRIFTED) if drifted & {name, baseline} else comparison
        )
    adjusted = holm([comparison.p for comparison in comparisons]).tolist()
    return [replace(c, p_holm=p) for c, p in zip(comparisons, adjusted, strict=True)], pairs


def level_for(results: Results, *variants: str) -> float:
    """The p-value that a verdict between these variants needs."""
    return significance_level(_looks(results, *variants), results.finished(*variants))


def _looks(results: Results, *variants: str) -> int:
    return 1 + min(len(results.design(name).earlier_looks) for name in variants)


def _metric_changes(sample: Sample, reference: Sample, method: Method) -> dict[str, Interval]:
    changes = {}
    for metric in sorted(sample.keys("metrics")):
        column = f"metrics.{metric}"
        ours, theirs = sample.having(column).aligned(reference.having(column))
        if change := method.interval(ours.means(column) - theirs.means(column)):
            changes[metric] = change
    return changes


def _withheld(comparison: Comparison, note: str) -> Comparison:
    had_one = comparison.verdict != "inconclusive" or comparison.provisional
    shown = note if had_one else comparison.note
    return replace(comparison, verdict="inconclusive", provisional=None, no_worse=False, note=shown)


def _under_early_stopping(comparison: Comparison, pair: Pair, stop: Stop | None) -> Comparison:
    """Repeated looks spend error, so here a finding also needs its boundary to be crossed."""
    found = comparison.provisional or comparison.verdict
    if stop and stop.delta and (stop.reason == "better" or stop.reason == "worse"):
        comparison = replace(comparison, verdict=stop.reason, provisional=None, note=None)
    elif stop and stop.provisional and (stop.delta or found == stop.provisional):
        unless = f"{stop.provisional}, unless the excluded sessions went mostly against it"
        note = comparison.note if comparison.provisional else unless
        comparison = replace(
            comparison, verdict="inconclusive", provisional=stop.provisional, note=note
        )
    elif not stop or found != stop.reason:
        comparison = _withheld(comparison, _NOT_CROSSED)
    if not stop or not comparison.delta:
        return comparison
    no_worse = comparison.verdict == "better" or stop.reason == "equivalent"
    comparison = replace(comparison, no_worse=no_worse)
    if not (stop.saved or stop.delta or stop.reason == "equivalent"):
        return comparison
    worst = pair.worst_case_for("better").estimate
    return replace(
        comparison,
        delta=stop.delta or pair.estimate.interval(stop.boundary),
        p=comparison.p if stop.p is None else stop.p,
        worst_low=worst.interval(stop.boundary).low,
        stopped=EarlyEnd(stop.reason, stop.boundary, stop.sessions, stop.saved, bool(stop.delta)),
    )
