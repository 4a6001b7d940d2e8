"""What a run still has to do: its plan, less the rows that stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairtrial.runner.config.options import Settings
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.rows import OUTAGE, Row, SessionKey

if TYPE_CHECKING:
    from fairtrial.runner.driver.early_stop import EarlyStop


@dataclass(frozen=True)
class WorkLeft:
    sessions: list[SessionKey]
    kept: list[Row]
    # The sessions whose agent need not run, and of those, the ones that had a row until now.
    ungraded: dict[SessionKey, Row]
    regraded: list[Row]
    # What the rows that are to be run again from the start had cost.
    given_up: list[Spend]


def work_left(
    order: Sequence[SessionKey],
    earlier: RunFolder | None,
    settings: Settings,
    early_stop: "EarlyStop | None",
) -> WorkLeft:
    """Also tells `early_stop` of the rows that stand."""
    rows, ungraded = (earlier.rows, dict(earlier.ungraded)) if earlier else ([], {})
    planned = set(order)
    redone = [row for row in rows if _is_redone(row, settings) and row.key in planned]
    standing = {row.key: row for row in rows}
    for row in redone:
        del standing[row.key]
    regraded = [row for row in redone if row.has_work]
    ungraded |= {row.key: row for row in regraded}
    if early_stop:
        for row in standing.values():
            early_stop.observe(row)

    sessions = [key for key in order if key not in standing]
    if early_stop:
        sessions = list(filter(early_stop.wanted, sessions))
    if settings.regrade:
        again = {row.key for row in redone}
        sessions = [key for key in sessions if key in ungraded or key in again]
    given_up = [
        Spend(**row.key._asdict(), tokens=row.tokens or 0, cost=row.cost)
        for row in redone
        if not row.has_work
    ]
    return WorkLeft(sessions, list(standing.values()), ungraded, regraded, given_up)


def _is_redone(row: Row, settings: Settings) -> bool:
    if row.outcome != "excluded":
        return settings.regrade
    if settings.regrade and not settings.retry_excluded:
        return row.has_work
    # Work that an outage kept from being graded costs nothing to try again.
    return settings.retry_excluded or row.stage in (OUTAGE, "grade")
