"""What the audit found, and what became of every session."""

from collections.abc import Iterator

from fairtrial.runner.report.document import Part, Table
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.phrases import rate
from fairtrial.runner.report.sections.variants import by_variant
from fairtrial.text import clipped, listed

_MAX_REASON = 400


def audit(report: Report, most: int) -> Iterator[Part]:
    if not report.flagged_tasks:
        return
    yield from by_variant(report, lambda variant: variant.flags)
    for task, leaks in list(report.leaks.items())[:most]:
        yield f"leak {task}: {clipped('; '.join(leaks), _MAX_REASON)}"
    for task, demands in list(report.unfair.items())[:most]:
        yield f"unfair {task}: {clipped('; '.join(demands), _MAX_REASON)}"
    kinds = "a leak, an unfair test" if report.unfair else "a leak"
    yield f"Tasks with {kinds} or a flagged session: {listed(report.flagged_tasks, 5)}."
    rows = [[v.name, rate(v.pass_rate), rate(v.pass_rate_unflagged)] for v in report.variants]
    yield Table(["variant", "with flagged tasks", "without them"], rows)


def ledger(report: Report, most: int) -> Iterator[Part]:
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
