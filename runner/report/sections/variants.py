"""The tables that have a row for each variant."""

from collections.abc import Callable, Iterator, Mapping

from fairtrial.runner.report.costs import priced_in_dollars
from fairtrial.runner.report.document import Part, Table
from fairtrial.runner.report.model import Report, VariantSummary
from fairtrial.runner.report.phrases import amount, change, measure, rate
from fairtrial.stats.intervals import Interval
from fairtrial.text import UNKNOWN, count, dollars

Columns = dict[str, Callable[[VariantSummary], str]]


def pass_rates(report: Report) -> Iterator[Part]:
    if any(variant.pass_rate for variant in report.variants):
        k = report.k
        columns: Columns = {
            "tasks": lambda v: f"{v.tasks:,}",
            "score [95%]": lambda v: measure(v.score),
            "pass rate [95%]": lambda v: rate(v.pass_rate),
            f"pass^{k}": lambda v: _share(v.pass_k if k > 1 else None),
            f"pass@{k}": lambda v: _share(v.pass_at_k if k > 1 else None),
            "steps": lambda v: amount(v.steps),
            "seconds": lambda v: amount(v.seconds),
        }
        yield _table(report, columns)


def costs(report: Report) -> Iterator[Part]:
    if any(v.tokens_per_session and v.tokens_per_session.value for v in report.variants):
        # Marks on every variant would single out none.
        beaten = any(variant.pareto is False for variant in report.variants)
        per_session: Columns = {
            "tokens/session [95%]": lambda v: measure(v.tokens_per_session),
            "$/session [95%]": lambda v: measure(v.dollars_per_session),
        }
        yield _table(report, per_session)
        changes = {c.variant: change(c.tokens_change) for c in report.comparisons}
        columns: Columns = {
            "tokens/solved": lambda v: amount(_value(v.tokens_per_solved)),
            "change [95%]": lambda v: changes.get(v.name, UNKNOWN),
            "$/solved": lambda v: dollars(_value(v.dollars_per_solved)),
            "cached": lambda v: f"{v.cached_share:.0%}" if v.cached_share else UNKNOWN,
            "front": lambda v: "pareto" * bool(v.pareto) if beaten else UNKNOWN,
        }
        yield _table(report, columns, always="cached")
        if beaten and priced_in_dollars(report.variants):
            yield f"The front is that of {report.measure} against dollars per solved task."
        costed = [variant for variant in report.variants if variant.tokens_per_solved]
        if unknown := sum(variant.sessions_without_tokens for variant in costed):
            yield f"These figures leave out {count(unknown, 'session')} with no token count."
    totals = report.totals
    if spent := _spending(totals.tokens, totals.cost):
        yield f"Spent in all: {spent}."
    if judging := _spending(totals.judge_tokens, totals.judge_cost):
        yield f"Spent besides, on judges: {judging}."
    if lost := _spending(totals.lost_tokens, totals.lost_cost):
        yield f"Spent besides, on lost, retried or interrupted attempts: {lost}."


def leaderboard(report: Report) -> Iterator[Part]:
    if boards := [(v.name, v.leaderboard) for v in report.variants if v.leaderboard]:
        rows = [
            [v, f"{round(b.resolved, 1):g} of {b.instances:,}", f"{b.rate:.1%}"] for v, b in boards
        ]
        yield Table(["variant", "resolved", "of all instances"], rows)
        yield "Here an instance that was excluded or not run counts as unresolved."


def apart(report: Report) -> Iterator[Part]:
    if report.apart:
        rows = [[c.category, c.set, c.variant, str(c.passed), str(c.failed)] for c in report.apart]
        yield Table(["category", "set", "variant", "passed", "failed"], rows)
        yield "These sessions are for finding faults. They are no measure of the agent's quality."


def metrics(report: Report) -> Iterator[Part]:
    changes = {c.variant: c.metrics for c in report.comparisons}
    changes[report.baseline] = {}
    for name in sorted({name for variant in report.variants for name in variant.metrics}):
        rows = [
            [v.name, measure(v.metrics.get(name)), measure(changes[v.name].get(name), "+")]
            for v in report.variants
        ]
        yield Table([name, "mean [95%]", "difference [95%]"], rows)


def by_variant(
    report: Report, found: Callable[[VariantSummary], Mapping[str, float]], style: str = ","
) -> Iterator[Part]:
    names = sorted({name for variant in report.variants for name in found(variant)})
    rows = [[v.name, *(format(found(v).get(n, 0), style) for n in names)] for v in report.variants]
    if names:
        yield Table(["variant", *names], rows)


def judges(report: Report) -> Iterator[Part]:
    answers = ("yes", "no", "none")
    rows = [
        [judge, variant.name, *(str(given.get(answer, 0)) for answer in answers)]
        for variant in report.variants
        for judge, given in variant.judges.items()
    ]
    yield Table(["judge", "variant", *answers], sorted(rows))


def _spending(tokens: int | None, cost: float | None) -> str:
    known = [count(tokens, "token") if tokens else "", dollars(cost) if cost else ""]
    return ", ".join(filter(None, known))


def _share(interval: Interval | None) -> str:
    return f"{interval.value:.1%}" if interval else UNKNOWN


def _value(interval: Interval | None) -> float | None:
    return interval.value if interval else None


def _table(report: Report, columns: Columns, always: str = "") -> Table:
    """A row for each variant, without the columns in which nothing is known."""
    cells = {header: list(map(cell, report.variants)) for header, cell in columns.items()}
    cells = {h: own for h, own in cells.items() if set(own) != {UNKNOWN} or h == always}
    names = [variant.name for variant in report.variants]
    return Table(["variant", *cells], list(zip(names, *cells.values(), strict=True)))
