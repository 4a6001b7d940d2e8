"""A factorial run's effects, the guard profile and the gate."""

from collections.abc import Iterator

from fairtrial.runner.report.document import Part, Table
from fairtrial.runner.report.findings import Factorial
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.phrases import change, p_value, points
from fairtrial.runner.report.sections.verdicts import verdict_of
from fairtrial.text import count, listed

_CONFIRMATIONS = {
    None: "It has not been run against {} yet.",
    "better": "Confirmed: it is better than {}.",
    "no worse": "Confirmed: it is no worse than {}, within the tolerance.",
    "worse": "Not confirmed: it is worse than {}.",
    "inconclusive": "Not confirmed: its run against {} is inconclusive.",
}


def factors(report: Report, interim: bool) -> Iterator[Part]:
    if not (found := report.factorial):
        return
    rows = [["factor", "points with it [95%]", "tokens/session", "p (Holm)", "verdict"]]
    for e in found.effects:
        delta, cost = points(e.delta, report.scale), change(e.tokens_per_session_change)
        rows.append([e.factor, delta, cost, p_value(e.p_holm), verdict_of(e)])
    headers, *shown = (row[:3] if interim else row for row in rows)
    yield Table(headers, shown)
    yield (
        f"Each effect is a mean over {count(found.tasks, 'task')}, with every other factor on "
        "half of the time."
    )
    if interim:
        return
    yield from (f"{e.factor}: {e.note}." for e in found.effects if e.note)
    for cover in found.covers:
        yield (
            f"{listed(cover.factors)} cover for each other: with one on, the other's effect moves "
            f"{points(cover.interaction, report.scale)} points (Holm p {p_value(cover.p_holm)})."
        )
    yield profile_sentence(found)


def profile_sentence(found: Factorial) -> str:
    if found.profile == found.baseline:
        return f"The profile is {found.baseline} itself: no change to it is shown to be worthwhile."
    off = [guard.guard for guard in found.guards if guard.verdict == "remove"]
    name = f"{found.baseline} without {listed(off, len(off))}" if off else found.profile
    return f"The profile is {name}. {_CONFIRMATIONS[found.confirmation].format(found.baseline)}"


def profile(report: Report) -> Iterator[Part]:
    if profile := report.profile:
        rows = [
            [g.guard, g.verdict, points(g.delta, report.scale), change(g.tokens_change)]
            for g in profile.guards
        ]
        cost = "tokens/session" if report.factorial else "tokens/solved"
        yield Table(["guard", "verdict", "points without it", cost], rows)
        yield from (f"{guard.guard}: {guard.note}" for guard in profile.guards)
        off = ", ".join(profile.off) or "none"
        yield f"Wrote {profile.path}. Guards off for {profile.model}: {off}."
        if len(profile.off) > 1 and not report.factorial:
            yield "Each was removed alone. Compare profiled with full before relying on it."


def gate(report: Report) -> Iterator[Part]:
    if gate := report.gate:
        rows = []
        for c in gate.checks:
            costs = map(change, (c.tokens_per_session_change, c.tokens_change))
            rows.append([c.variant, c.status, points(c.delta, report.scale), *costs])
        yield Table(["variant", "status", "points [95%]", "tokens/session", "tokens/solved"], rows)
        yield f"Against {gate.against}."
        yield from (f"{c.variant}, on {count(c.tasks, 'task')}: {c.note}" for c in gate.checks)
        yield from (*gate.notes, gate.result)
