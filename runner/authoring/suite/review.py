"""What a person does with screened cases: read them, or drop them."""

from collections.abc import Sequence

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.runner.authoring.suite.case import Case, Drop, Reading, now
from fairtrial.runner.authoring.suite.problems import is_screened
from fairtrial.runner.authoring.suite.suite import Suite


def unscreened(suite: Suite) -> list[Case]:
    suite.require_readable()
    return [case for case in suite.kept if not is_screened(suite, case)]


def record_reading(suite: Suite, names: Sequence[str], by: str) -> None:
    if not names or not by.strip():
        raise InputError("--read-by needs a name, and each case that was read as --case ID")
    for case in [suite.case(name) for name in names]:
        suite.record(case, "reading", Reading(of=digest(case.content), at=now(), by=by))


def drop(suite: Suite, name: str, reason: str) -> None:
    """The file stays, so that the drop rate can be told."""
    suite.record(suite.case(name), "dropped", Drop(at=now(), reason=reason))
