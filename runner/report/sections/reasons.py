"""Why a variant differs from the baseline."""

from collections.abc import Iterator

from fairtrial.runner.report.document import Links, Part
from fairtrial.runner.report.findings import SessionLink
from fairtrial.runner.report.model import Comparison, Report
from fairtrial.text import clipped, count, listed

_MAX_LINKS = 60
_MAX_QUOTE = 200


def why(report: Report, most: int) -> Iterator[Part]:
    # Where there is not room for all, those with a verdict come first.
    ordered = sorted(
        report.comparisons, key=lambda c: c.verdict == "inconclusive" and not c.provisional
    )
    changed = [(c, lines) for c in ordered if (lines := [*_tasks(c), *_failures(c)])]
    for comparison, lines in changed[:most]:
        yield f"{comparison.variant} against {comparison.baseline}:"
        yield from lines
    if len(changed) > most:
        yield f"And {len(changed) - most:,} more; choose with --variants, or see --json."
    if changed:
        yield "These lines describe the sessions and test nothing: a task can change by luck."


def explanations(report: Report) -> Iterator[Part]:
    for found in report.explanations:
        yield (
            f"{found.labelled_by} read {count(found.pairs_read, 'pair')} of sessions in which "
            f"{found.variant} and {report.baseline} disagree. Its labels change no number."
        )
        for cause in found.causes:
            first, sessions = cause.quotes[0], [quote.session for quote in cause.quotes]
            where = f"{first.session.task}/{first.session.variant}/{first.session.trial}"
            quoted = f'"{clipped(first.text, _MAX_QUOTE)}" ({where}, step {first.step})'
            text = f"{cause.cause}, in {count(len(sessions), 'pair')}: {quoted}"
            yield Links(text, sessions, (found.variant, report.baseline))
        if not found.causes:
            yield "It gave no cause with a quote that is in the trace."


def _tasks(comparison: Comparison) -> Iterator[Links]:
    found, sides = comparison.why, (comparison.variant, comparison.baseline)
    kinds = {"newly broken": found.broken, "newly fixed": found.fixed, "flaky": found.flaky}
    for kind, tasks in kinds.items():
        if tasks:
            links = [SessionLink(task, comparison.variant, None) for task in tasks[:_MAX_LINKS]]
            yield Links(f"{len(tasks):,} {kind}: {listed(tasks)}", links, sides)


def _failures(comparison: Comparison) -> Iterator[Links]:
    for kind in comparison.why.failures:
        shares = f"{kind.share:.1%} of sessions, from {kind.baseline_share:.1%}"
        text = f'failures with "{clipped(kind.kind, 120)}": {shares}'
        yield Links(text, kind.sessions, (comparison.variant, comparison.baseline))
