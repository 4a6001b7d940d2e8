"""What the report says, and in what order, whatever it is written on."""

from collections.abc import Callable, Iterator, Mapping

from fairtrial.runner.report import phrases
from fairtrial.runner.report.document import Document, Section, Table
from fairtrial.runner.report.model import Report, VariantSummary
from fairtrial.runner.report.phrases import amount, points, rate
from fairtrial.runner.report.summaries import priced_in_dollars
from fairtrial.stats.intervals import Interval
from fairtrial.text import UNKNOWN, clipped, count, dollars, listed

Parts = Iterator[Table | str]

_MAX_REASON = 400
_ENDINGS = {"better": "decided, better", "worse": "decided, worse"}


def lay_out(report: Report, interim: bool = False, most_entries: int = 25) -> Document:
    """An interim report has no verdicts: watching until one appears would make it false."""
    leading = {
        "pass rate" + ", weighted by share of traffic" * report.weighted: _pass_rates(report),
        f"against {report.baseline}": _comparisons(report, interim),
        "early stopping": iter(()) if interim else _early_stopping(report),
        "cost": _costs(report),
        "leaderboard figure": _leaderboard(report),
    }
    trailing = {
        "cases shown apart": _apart(report),
        "metrics": _metrics(report),
        "guards fired per session": _by_variant(report, lambda variant: variant.guards, ".2f"),
        "why sessions ended": _by_variant(report, lambda variant: variant.endings),
        "judges' answers": _judges(report),
        "audit": _audit(report, most_entries),
        "ledger": _ledger(report, most_entries),
        "what this run can show": _sensitivity(report, interim),
        "guard profile": _profile(report),
        "regression gate": _gate(report),
    }
    headline = "Interim numbers: the run has not finished, so there is no verdict yet."
    return Document(
        headline if interim else _headline(report),
        report.caveats,
        [
            Section(title, found, title in leading)
            for title, parts in (leading | trailing).items()
            if (found := list(parts))
        ],
    )


def _headline(report: Report) -> str:
    comparisons = [comparison for comparison in report.comparisons if comparison.delta]
    if not comparisons:
        rated = [f"{v.name} passes {rate(v.pass_rate)}" for v in report.variants if v.pass_rate]
        return f"{listed(rated)}." if rated else "There is no pass rate to report."
    if len(report.comparisons) == 1:
        only = comparisons[0]
        size = f"{points(only.delta)} points on {count(only.tasks, 'task')}"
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
        yield _table(
            report.variants,
            {
                "tasks": lambda v: f"{v.tasks:,}",
                "pass rate [95%]": lambda v: rate(v.pass_rate),
                f"pass^{report.k}": (
                    lambda v: f"{v.pass_k.value:.1%}" if v.pass_k and report.k > 1 else UNKNOWN
                ),
                "steps": lambda v: amount(v.steps),
                "seconds": lambda v: amount(v.seconds),
            },
        )


def _comparisons(report: Report, interim: bool) -> Parts:
    if not any(variant.pass_rate for variant in report.variants) or not report.comparisons:
        return
    headers = ["variant", "points [95%]", "W/L/T", "p (Holm)", "verdict"]
    rows = [
        [
            c.variant,
            points(c.delta) + "*" * bool(c.stopped),
            f"{c.wins}/{c.losses}/{c.ties}",
            phrases.p_value(c.p_holm),
            c.verdict,
        ]
        for c in report.comparisons
    ]
    shown = 3 if interim else len(headers)
    yield Table(headers[:shown], [row[:shown] for row in rows], left=["verdict"])
    if interim:
        return
    for comparison in report.comparisons:
        if comparison.note:
            yield f"No verdict on {comparison.variant}: {comparison.note}."
    if any(comparison.stopped for comparison in report.comparisons):
        yield "* Under --stop-early: the interval is as wide as the boundary that was in force."
    if report.weighted:
        yield "Differences count each case once, without the weights."


def _early_stopping(report: Report) -> Parts:
    rows = [
        [
            c.variant,
            _ENDINGS.get(end.reason, end.reason),
            f"{end.sessions:,}",
            f"{end.saved:,}",
            f"{end.boundary:.2f}",
        ]
        for c in report.comparisons
        if (end := c.stopped)
    ]
    if rows:
        yield Table(["variant", "ended", "sessions", "saved", "boundary"], rows, left=["ended"])
    if saved := report.totals.saved:
        share = saved / report.totals.planned
        yield f"Stopping saved {count(saved, 'session')}, {share:.0%} of the plan."


def _costs(report: Report) -> Parts:
    if any(variant.pareto is not None for variant in report.variants):
        changes = {c.variant: phrases.change(c.tokens_change) for c in report.comparisons}
        yield _table(
            report.variants,
            {
                "tokens/solved": lambda v: amount(_value(v.tokens_per_solved)),
                "change [95%]": lambda v: changes.get(v.name, UNKNOWN),
                "$/solved": lambda v: dollars(_value(v.dollars_per_solved)),
                "cached": lambda v: f"{v.cached_share:.0%}" if v.cached_share else UNKNOWN,
                "front": lambda v: "pareto" if v.pareto else "",
            },
            always=["cached"],
        )
        if priced_in_dollars(report.variants):
            yield "The front is that of pass rate against dollars per solved task."
        if unknown := sum(
            v.sessions_without_tokens for v in report.variants if v.tokens_per_solved
        ):
            yield f"These figures leave out {count(unknown, 'session')} with no token count."
    totals = report.totals
    if totals.tokens or totals.cost:
        yield f"Spent in all: {_spending(totals.tokens, totals.cost)}."
    if totals.lost_tokens or totals.lost_cost:
        lost = _spending(totals.lost_tokens, totals.lost_cost)
        yield f"Spent besides, on lost, retried or interrupted attempts: {lost}."


def _value(interval: Interval | None) -> float | None:
    return interval.value if interval else None


def _spending(tokens: int | None, cost: float | None) -> str:
    known = [count(tokens, "token") if tokens else "", dollars(cost) if cost else ""]
    return ", ".join(filter(None, known))


def _leaderboard(report: Report) -> Parts:
    rows = [
        [variant.name, f"{round(board.resolved, 1):g} of {board.instances:,}", f"{board.rate:.1%}"]
        for variant in report.variants
        if (board := variant.leaderboard)
    ]
    if rows:
        yield Table(["variant", "resolved", "of all instances"], rows)
        yield "Here an instance that was excluded or not run counts as unresolved."


def _apart(report: Report) -> Parts:
    if report.apart:
        rows = [[c.category, c.set, c.variant, str(c.passed), str(c.failed)] for c in report.apart]
        yield Table(["category", "set", "variant", "passed", "failed"], rows, ["set", "variant"])
        yield "These sessions are for finding faults. They are no measure of the agent's quality."


def _metrics(report: Report) -> Parts:
    differences = {comparison.variant: comparison.metrics for comparison in report.comparisons}
    for name in sorted({name for variant in report.variants for name in variant.metrics}):
        rows = [
            [
                variant.name,
                phrases.measure(variant.metrics.get(name)),
                phrases.measure(differences.get(variant.name, {}).get(name), "+"),
            ]
            for variant in report.variants
        ]
        yield Table([name, "mean [95%]", "difference [95%]"], rows)


def _by_variant(
    report: Report, found: Callable[[VariantSummary], Mapping[str, float]], style: str = ","
) -> Parts:
    names = sorted({name for variant in report.variants for name in found(variant)})
    rows = [
        [variant.name, *(format(found(variant).get(name, 0), style) for name in names)]
        for variant in report.variants
    ]
    if names:
        yield Table(["variant", *names], rows)


def _judges(report: Report) -> Parts:
    answers = ("yes", "no", "none")
    rows = [
        [judge, variant.name, *(str(given.get(answer, 0)) for answer in answers)]
        for variant in report.variants
        for judge, given in variant.judges.items()
    ]
    if rows:
        yield Table(["judge", "variant", *answers], sorted(rows), left=["variant"])


def _audit(report: Report, most: int) -> Parts:
    if not report.flagged_tasks:
        return
    yield from _by_variant(report, lambda variant: variant.flags)
    for task, leaks in list(report.leaks.items())[:most]:
        yield f"leak {task}: {clipped('; '.join(leaks), _MAX_REASON)}"
    yield f"Tasks with a leak or a flagged session: {listed(report.flagged_tasks, 5)}."
    yield _table(
        report.variants,
        {
            "with flagged tasks": lambda v: rate(v.pass_rate),
            "without them": lambda v: rate(v.pass_rate_unflagged),
        },
        always=["with flagged tasks", "without them"],
    )


def _ledger(report: Report, most: int) -> Parts:
    totals = report.totals
    saved = f" ({totals.saved:,} saved by stopping early)" if totals.saved else ""
    yield (
        f"{totals.planned:,} planned = {totals.passed:,} passed + {totals.failed:,} failed + "
        f"{totals.excluded:,} excluded + {totals.not_run:,} not yet run{saved}"
    )
    rows = [
        [
            entry.task,
            entry.variant or "all",
            "all" if entry.trial is None else str(entry.trial),
            entry.stage or UNKNOWN,
            clipped(entry.reason, _MAX_REASON) + (f" (log: {entry.log})" if entry.log else ""),
        ]
        for entry in report.excluded[:most]
    ]
    if rows:
        headers = ["excluded", "variant", "trial", "stage", "reason"]
        yield Table(headers, rows, left=["variant", "stage"], prose=True)
    if len(report.excluded) > most:
        yield f"And {len(report.excluded) - most:,} more; fairtrial report --json lists them all."


def _sensitivity(report: Report, interim: bool) -> Parts:
    if interim:
        return
    planned, measured = report.detectable_effect, report.detectable_effect_measured
    if planned is None:
        yield "Smallest detectable effect: none. With so few tasks no difference can be shown."
    else:
        sentence = f"Smallest detectable effect: {phrases.effect(planned)} (80% power)"
        if measured is not None and measured > planned * 1.1:
            sentence += f", or {phrases.effect(measured)} by the noise seen here"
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
            [g.guard, g.verdict, points(g.delta), phrases.change(g.tokens_change), g.note]
            for g in profile.guards
        ]
        headers = ["guard", "verdict", "points without it", "tokens/solved", "evidence"]
        yield Table(headers, rows, left=["verdict"], prose=True)
        off = ", ".join(profile.off) or "none"
        yield f"Wrote {profile.path}. Guards off for {profile.model}: {off}."
        if len(profile.off) > 1:
            yield "Each was removed alone. Compare profiled with full before relying on it."


def _gate(report: Report) -> Parts:
    if gate := report.gate:
        yield f"Against {gate.against}."
        rows = [
            [
                c.variant,
                c.status,
                str(c.tasks),
                points(c.delta),
                phrases.change(c.tokens_change),
                c.note,
            ]
            for c in gate.checks
        ]
        headers = ["variant", "status", "tasks", "points [95%]", "tokens/solved", "note"]
        yield Table(headers, rows, left=["status"], prose=True)
        yield from gate.notes
        yield gate.result


def _table(
    variants: list[VariantSummary],
    columns: dict[str, Callable[[VariantSummary], str]],
    always: list[str] | None = None,
) -> Table:
    """A row for each variant, without the columns in which nothing is known."""
    cells = {header: [cell(variant) for variant in variants] for header, cell in columns.items()}
    cells = {h: own for h, own in cells.items() if set(own) != {UNKNOWN} or h in (always or ())}
    names = [variant.name for variant in variants]
    return Table(["variant", *cells], list(zip(names, *cells.values(), strict=True)))
