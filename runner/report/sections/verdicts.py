"""The comparisons with the baseline, and how far they can be trusted."""

from collections.abc import Iterator

from fairtrial.runner.report.document import Part, Table
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.phrases import effect, measure, p_value, points, rate
from fairtrial.stats.intervals import RATE, Interval
from fairtrial.stats.verdicts import Inference
from fairtrial.text import count, listed

_ENDINGS = {"better": "decided, better", "worse": "decided, worse"}


def verdict_of(found: Inference) -> str:
    return f"{found.provisional}?" if found.provisional else found.verdict


def comparisons(report: Report, interim: bool) -> Iterator[Part]:
    if not any(variant.pass_rate for variant in report.variants):
        return
    rows = [["variant", "points [95%]", "W/L/T", "p (Holm)", "verdict"]]
    for c in report.comparisons:
        delta = points(c.delta, report.scale) + "*" * bool(c.stopped)
        record = f"{c.wins}/{c.losses}/{c.ties}"
        rows.append([c.variant, delta, record, p_value(c.p_holm), verdict_of(c)])
    headers, *shown = (row[:3] if interim else row for row in rows)
    yield Table(headers, shown)
    if interim or not shown:
        return
    for c in report.comparisons:
        if c.note:
            yield (
                f"{c.variant} is {c.note}."
                if c.provisional
                else f"No verdict on {c.variant}: {c.note}."
            )
    yield from (f"To run the excluded sessions: {command}" for command in report.retry_commands)
    if safe := [c.variant for c in report.comparisons if c.no_worse and c.verdict != "better"]:
        yield f"Shown to lose less than {report.margin:g} points (--margin): {listed(safe, 12)}."
    if any(comparison.stopped for comparison in report.comparisons):
        yield "* Under --stop-early: the interval is as wide as the boundary that was in force."


def early_stopping(report: Report) -> Iterator[Part]:
    rows = []
    for name, end in ((c.variant, c.stopped) for c in report.comparisons if c.stopped):
        ended = _ENDINGS.get(end.reason, end.reason)
        rows.append([name, ended, f"{end.sessions:,}", f"{end.saved:,}", f"{end.boundary:.2f}"])
    yield Table(["variant", "ended", "sessions", "saved", "boundary"], rows)
    if saved := report.totals.saved:
        share = saved / report.totals.planned
        yield f"Stopping saved {count(saved, 'session')}, {share:.0%} of the plan."


def sensitivity(report: Report, interim: bool) -> Iterator[Part]:
    if interim:
        return
    planned, measured = report.detectable_effect, report.detectable_effect_measured
    # Beside a verdict, the effect that the run might have found says nothing.
    decided = report.comparisons and all(
        verdict_of(c) != "inconclusive" for c in report.comparisons
    )
    if report.variants and report.score_range == RATE and not decided:
        yield f"Smallest detectable effect: {_detectable(planned, measured)}."
    if report.repositories > 1:
        yield (
            f"The intervals are for this mix of {report.repositories:,} repositories. "
            "--by repository gives intervals for other repositories like them."
        )
    if report.comparisons:
        yield (
            '"inconclusive" does not mean equal: the true difference may lie anywhere in its '
            "interval. W/L/T counts the tasks won, lost and tied."
        )
    if report.method == "bootstrap":
        yield "Percentile bootstrap and sign test: these intervals are too narrow on small suites."


def _detectable(planned: float | None, measured: float | None) -> str:
    if planned is None:
        return "none. With so few tasks no difference can be shown"
    noisy = measured is not None and measured > planned * 1.1
    by_noise = f", or {effect(measured or 0)} by the noise seen here" * noisy
    return f"this run has at least an 80% chance of finding {effect(planned)}{by_noise}"


def ranking(report: Report) -> Iterator[Part]:
    if not report.ranking:
        return
    written = measure if report.scored else rate
    rows = [
        [
            r.variant,
            written(r.value),
            f"{r.best}-{r.worst}" if r.worst > r.best else str(r.best),
            str(r.tie_group),
        ]
        for r in report.ranking
    ]
    yield Table(["variant", f"{report.measure} [95%]", "rank", "group"], rows)
    pairs = count(len(rows) * (len(rows) - 1) // 2, "pair")
    yield (
        f"Corrected over all {pairs}. No two variants in a group are shown "
        "to differ, though neighbours in two groups may not differ either."
    )
    if report.totals.excluded:
        yield "Provisional verdicts count here, so the excluded sessions could change the ranks."


def breakdown(report: Report) -> Iterator[Part]:
    def written(interval: Interval | None, of: str) -> str:
        if of == "difference":
            return points(interval, report.scale)
        return measure(interval) if report.scored else rate(interval)

    for found in report.breakdown:
        name = found.variant + f" less {report.baseline}" * (found.of == "difference")
        rows = [[g.group, f"{g.tasks:,}", written(g.value, found.of)] for g in found.groups]
        heading = "points" if found.of == "difference" else report.measure
        yield Table([name, "tasks", f"{heading} [95%]"], rows)
        if found.p is not None:
            yield (
                f"Test that the groups differ: p {p_value(found.p)}. With the {report.by} as the "
                f"unit: {written(found.across_groups, found.of)}."
            )
