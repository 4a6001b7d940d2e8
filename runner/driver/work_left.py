"""What a run still has to do: its plan, less the rows that stand."""

from dataclasses import dataclass

from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.driver.resume import Changes
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import OUTAGE, Attempt, Row, SessionKey


@dataclass(frozen=True)
class WorkLeft:
    sessions: list[SessionKey]
    kept: list[Row]
    # The sessions that only need grading.
    ungraded: dict[SessionKey, Attempt]
    # The rows that no longer stand.
    redone: list[Row]
    # Those of `kept` that are still to be copied from an earlier run.
    borrowed: list[Row]


def work_left(plan: Plan, earlier: RunFolder | None, changes: Changes) -> WorkLeft:
    """Also tells the plan's early stop of the rows that stand."""
    rows, ungraded = (earlier.rows, dict(earlier.ungraded)) if earlier else ([], {})
    planned = set(plan.order)

    def is_stored(row: Row) -> bool:
        is_prediction = bool(plan.predictions) and row.outcome != "excluded"
        return (row.has_work or is_prediction) and row.task in plan.problems

    def is_redone(row: Row) -> bool:
        if row.task in changes.mended or (row.task in changes.regraded and is_stored(row)):
            return row.key in planned or is_stored(row)
        # Preparing a task and grading stored work cost nothing to try again.
        again = plan.run.retry_excluded or row.stage in (OUTAGE, "prepare", "grade")
        return row.outcome == "excluded" and row.key in planned and again

    redone, kept = list[Row](), list[Row]()
    for row in rows:
        (redone if is_redone(row) else kept).append(row)
    ungraded |= {row.key: row.attempt for row in redone if is_stored(row)}
    own = {*ungraded, *(row.key for row in rows)}
    borrowed = [row for row in plan.borrowed.rows if row.key not in own] if plan.borrowed else []
    kept += borrowed
    standing = {row.key for row in kept}
    sessions = [key for key in plan.order if key not in standing]
    if plan.early_stop:
        for row in kept:
            plan.early_stop.observe(row)
        sessions = list(filter(plan.early_stop.wanted, sessions))
    if plan.run.regrade:
        retried = {row.key for row in redone} if plan.run.retry_excluded else ()
        sessions = [key for key in sessions if key in ungraded or key in retried]
    # All of a task's work needs the same grader, even that of variants which were not named.
    sessions += [key for key in ungraded if key not in planned and key.task in plan.problems]
    return WorkLeft(sessions, kept, ungraded, redone, borrowed)
