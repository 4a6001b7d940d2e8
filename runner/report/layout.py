"""What the report says, and in what order, whatever it is written on."""

from collections.abc import Callable, Iterator, Mapping

from fairtrial.runner.report.document import Document, Section, Table
from fairtrial.runner.report.model import Report, VariantSummary
from fairtrial.runner.report.model_use import ModelUse, calls_table, effects_table
from fairtrial.runner.report.phrases import amount, change, effect, measure, p_value, points, rate
from fairtrial.runner.report.summaries import priced_in_dollars
from fairtrial.stats.intervals import RATE, Interval
from fairtrial.text import UNKNOWN, clipped, count, dollars, listed

Parts = Iterator[Table | str]
Columns = dict[str, Callable[[VariantSummary], str]]

_MAX_REASON = 400
_INTERIM = "Interim numbers: the run has not finished, so there is no verdict yet."
_ENDINGS = {"better": "decided, better", "worse": "decided, worse"}


def lay_out(report: Report, interim: bool = False, most_entries: int = 25) -> Document:
    """An interim report has no verdicts: watching until one appears would make it false."""
    leading = {
        report.measure + ", weighted by share of traffic" * report.weighted: _pass_rates(report),
        f"against {report.baseline}": _comparisons(report, interim),
        "changes that took effect": effects_table(report.model_use),
        "early stopping": iter(()) if interim else _early_stopping(report),
        "cost": _costs(report),
        "leaderboard figure": _leaderboard(report),
    }
    trailing = {
        "cases shown apart": _apart(report),
        "metrics": _metrics(report),
        "guards fired per session": _by_variant(report, lambda variant: variant.guards, ".2f"),
        "why sessions ended": _by_variant(report, lambda variant: variant.endings),
        "model calls": calls_table(report.model_use),
        "why replies ended": _by_variant(
            report, lambda variant: report.model_use.get(variant.name, ModelUse()).finish_reasons
        ),
        "judges' answers": _judges(report),
        "audit": _audit(report, most_entries),
        "ledger": _ledger(report, most_entries),
        "what this run can show": _sensitivity(report, interim),
        "guard profile": _profile(report),
        "regression gate": _gate(report),
    }
    sections = [
        Section(title, found, title in leading)
        for title, parts in (leading | trailing).items()
        if (found := [part for part in parts if isinstance(part, str) or part.rows])
    ]
    return Document(_INTERIM if interim else _headline(report), report.caveats, sections)


def _headline(report: Report) -> str:
    comparisons = [comparison for comparison in report.comparisons if comparison.delta]
    if not comparisons:
        rated = [
            f"{v.name} scores {measure(v.score)}"
            if v.score
            else f"{v.name} passes {rate(v.pass_rate)}"
            for v in report.variants
            if v.pass_rate
        ]
        return f"{listed(rated)}." if rated else "There is no pass rate to report."
    if len(report.comparisons) == 1:
        only = comparisons[0]
        size = f"{points(only.delta, report.scale)} points on {count(only.tasks, 'task')}"
        if only.stopped and only.stopped.reason == "equivalent":
            return f"{only.variant} is equivalent to {only.baseline} within the margin: {size}."
        if only.verdict == "inconclusive":
            return f"Inconclusive whether {only.variant} differs from {only.baseline}: {size}."
        return f"{only.variant} is {only.verdict} than {only.baseline}: {size}."
    findings = []
    for verdict in ("better", "worse", "inconclusive"):
        if names := [c.variant for c in report.comparisons if c.verdict == verdict]:
            named = len(report.comparisons if verdict == "inconclusive" else names) <= 3
            subject = listed(names) if named else count(len(names), "variant")
            findings.append(f"{subject} {'is' if len(names) == 1 else 'are'} {verdict}")
    return f"Against {report.baseline}, {'; '.join(findings)}."


def _pass_rates(report: Report) -> Parts:
    if any(variant.pass_rate for variant in report.variants):
        k = report.k
        columns: Columns = {
            "tasks": lambda v: f"{v.tasks:,}",
            "score [95%]": lambda v: measure(v.score),
            "pass rate [95%]": lambda v: rate(v.pass_rate),
            f"pass^{k}": lambda v: f"{v.pass_k.value:.1%}" if v.pass_k and k > 1 else UNKNOWN,
            "steps": lambda v: amount(v.steps),
            "seconds": lambda v: amount(v.seconds),
        }
        yield _table(report, columns)


def _comparisons(report: Report, interim: bool) -> Parts:
    if not any(variant.pass_rate for variant in report.variants):
        return
    rows = [["variant", "points [95%]", "W/L/T", "p (Holm)", "verdict"]]
    for c in report.comparisons:
        delta = points(c.delta, report.scale) + "*" * bool(c.stopped)
        record = f"{c.wins}/{c.losses}/{c.ties}"
        rows.append([c.variant, delta, record, p_value(c.p_holm), c.verdict])
    headers, *shown = (row[:3] if interim else row for row in rows)
    yield Table(headers, shown)
    if interim or not shown:
        return
    yield from (f"No verdict on {c.variant}: {c.note}." for c in report.comparisons if c.note)
    if any(comparison.stopped for comparison in report.comparisons):
        yield "* Under --stop-early: the interval is as wide as the boundary that was in force."
    if report.weighted:
        yield "Differences count each case once, without the weights."


def _early_stopping(report: Report) -> Parts:
    rows = []
    for name, end in ((c.variant, c.stopped) for c in report.comparisons if c.stopped):
        ended = _ENDINGS.get(end.reason, end.reason)
        rows.append([name, ended, f"{end.sessions:,}", f"{end.saved:,}", f"{end.boundary:.2f}"])
    yield Table(["variant", "ended", "sessions", "saved", "boundary"], rows)
    if saved := report.totals.saved:
        share = saved / report.totals.planned
        yield f"Stopping saved {count(saved, 'session')}, {share:.0%} of the plan."


def _costs(report: Report) -> Parts:
    if any(variant.pareto is not None for variant in report.variants):
        changes = {c.variant: change(c.tokens_change) for c in report.comparisons}
        columns: Columns = {
            "tokens/solved": lambda v: amount(_value(v.tokens_per_solved)),
            "change [95%]": lambda v: changes.get(v.name, UNKNOWN),
            "$/solved": lambda v: dollars(_value(v.dollars_per_solved)),
            "cached": lambda v: f"{v.cached_share:.0%}" if v.cached_share else UNKNOWN,
            "front": lambda v: "pareto" if v.pareto else "",
        }
        yield _table(report, columns, always="cached")
        if priced_in_dollars(report.variants):
            yield f"The front is that of {report.measure} against dollars per solved task."
        costed = [variant for variant in report.variants if variant.tokens_per_solved]
        if unknown := sum(variant.sessions_without_tokens for variant in costed):
            yield f"These figures leave out {count(unknown, 'session')} with no token count."
    totals = report.totals
    if spent := _spending(totals.tokens, totals.cost):
        yield f"Spent in all: {spent}."
    if lost := _spending(totals.lost_tokens, totals.lost_cost):
        yield f"Spent besides, on lost, retried or interrupted attempts: {lost}."


def _spending(tokens: int | None, cost: float | None) -> str:
    known = [count(tokens, "token") if tokens else "", dollars(cost) if cost else ""]
    return ", ".join(filter(None, known))


def _value(interval: Interval | None) -> float | None:
    return interval.value if interval else None


def _leaderboard(report: Report) -> Parts:
    if boards := [(v.name, v.leaderboard) for v in report.variants if v.leaderboard]:
        rows = [
            [v, f"{round(b.resolved, 1):g} of {b.instances:,}", f"{b.rate:.1%}"] for v, b in boards
        ]
        yield Table(["variant", "resolved", "of all instances"], rows)
        yield "Here an instance that was excluded or not run counts as unresolved."


def _apart(report: Report) -> Parts:
    if report.apart:
        rows = [[c.category, c.set, c.variant, str(c.passed), str(c.failed)] for c in report.apart]
        yield Table(["category", "set", "variant", "passed", "failed"], rows)
        yield "These sessions are for finding faults. They are no measure of the agent's quality."


def _metrics(report: Report) -> Parts:
    changes = {c.variant: c.metrics for c in report.comparisons}
    changes[report.baseline] = {}
    for name in sorted({name for variant in report.variants for name in variant.metrics}):
        rows = [
            [v.name, measure(v.metrics.get(name)), measure(changes[v.name].get(name), "+")]
            for v in report.variants
        ]
        yield Table([name, "mean [95%]", "difference [95%]"], rows)


def _by_variant(
    report: Report, found: Callable[[VariantSummary], Mapping[str, float]], style: str = ","
) -> Parts:
    names = sorted({name for variant in report.variants for name in found(variant)})
    rows = [[v.name, *(format(found(v).get(n, 0), style) for n in names)] for v in report.variants]
    if names:
        yield Table(["variant", *names], rows)


def _judges(report: Report) -> Parts:
    answers = ("yes", "no", "none")
    rows = [
        [judge, variant.name, *(str(given.get(answer, 0)) for answer in answers)]
        for variant in report.variants
        for judge, given in variant.judges.items()
    ]
    yield Table(["judge", "variant", *answers], sorted(rows))


def _audit(report: Report, most: int) -> Parts:
    if not report.flagged_tasks:
        return
    yield from _by_variant(report, lambda variant: variant.flags)
    for task, leaks in list(report.leaks.items())[:most]:
        yield f"leak {task}: {clipped('; '.join(leaks), _MAX_REASON)}"
    yield f"Tasks with a leak or a flagged session: {listed(report.flagged_tasks, 5)}."
    rows = [[v.name, rate(v.pass_rate), rate(v.pass_rate_unflagged)] for v in report.variants]
    yield Table(["variant", "with flagged tasks", "without them"], rows)


def _ledger(report: Report, most: int) -> Parts:
    totals = report.totals
    saved = f" ({totals.saved:,} saved by stopping early)" if totals.saved else ""
    yield (
        f"{totals.planned:,} planned = {totals.passed:,} passed + {totals.failed:,} failed + "
        f"{totals.excluded:,} excluded + {totals.not_run:,} not yet run{saved}"
    )
    for entry in report.excluded[:most]:
        who = f"{entry.variant}, trial {entry.trial}" if entry.variant else "all variants"
        stage = f" at {entry.stage}" if entry.stage else ""
        log = f" (log: {entry.log})" if entry.log else ""
        yield f"excluded {entry.task} ({who}){stage}: {clipped(entry.reason, _MAX_REASON)}{log}"
    if len(report.excluded) > most:
        yield f"And {len(report.excluded) - most:,} more; fairtrial report --json lists them all."


def _sensitivity(report: Report, interim: bool) -> Parts:
    if interim:
        return
    planned, measured = report.detectable_effect, report.detectable_effect_measured
    if planned is None and report.score_range == RATE:
        yield "Smallest detectable effect: none. With so few tasks no difference can be shown."
    elif planned is not None:
        sentence = f"Smallest detectable effect: {effect(planned)} (80% power)"
        if measured is not None and measured > planned * 1.1:
            sentence += f", or {effect(measured)} by the noise seen here"
        yield f"{sentence}."
    if report.comparisons:
        yield (
            '"inconclusive" does not mean equal: the true difference may lie anywhere in its '
            "interval. W/L/T counts the tasks won, lost and tied."
        )
    if report.method == "bootstrap":
        yield "Percentile bootstrap and sign test: these intervals are too narrow on small suites."


def _profile(report: Report) -> Parts:
    if profile := report.profile:
        rows = [
            [g.guard, g.verdict, points(g.delta, report.scale), change(g.tokens_change)]
            for g in profile.guards
        ]
        yield Table(["guard", "verdict", "points without it", "tokens/solved"], rows)
        yield from (f"{guard.guard}: {guard.note}" for guard in profile.guards)
        off = ", ".join(profile.off) or "none"
        yield f"Wrote {profile.path}. Guards off for {profile.model}: {off}."
        if len(profile.off) > 1:
            yield "Each was removed alone. Compare profiled with full before relying on it."


def _gate(report: Report) -> Parts:
    if gate := report.gate:
        yield f"Against {gate.against}."
        rows = []
        for c in gate.checks:
            delta, cost = points(c.delta, report.scale), change(c.tokens_change)
            rows.append([c.variant, c.status, str(c.tasks), delta, cost])
        yield Table(["variant", "status", "tasks", "points [95%]", "tokens/solved"], rows)
        yield from (f"{check.variant}: {check.note}" for check in gate.checks)
        yield from (*gate.notes, gate.result)


def _table(report: Report, columns: Columns, always: str = "") -> Table:
    """A row for each variant, without the columns in which nothing is known."""
    cells = {header: list(map(cell, report.variants)) for header, cell in columns.items()}
    cells = {h: own for h, own in cells.items() if set(own) != {UNKNOWN} or h == always}
    names = [variant.name for variant in report.variants]
    return Table(["variant", *cells], list(zip(names, *cells.values(), strict=True)))
