"""What the activity page and the checkpoints say of a suite."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import Sizing, allocate, fillings, read_allocation
from fairtrial.runner.authoring.case import Case, now
from fairtrial.runner.authoring.exhibits import case_exhibits
from fairtrial.runner.authoring.gates import drop_rate, gates, uncovered_taxonomy
from fairtrial.runner.authoring.journal import Entry, entries
from fairtrial.runner.authoring.problems import NEVER_ASKED, current_screen, is_screened
from fairtrial.runner.authoring.sensitive import without_secrets
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import validate
from fairtrial.runner.store.folder import PAGE
from fairtrial.text import clipped, count

# A CSS class, and the text to show in it.
Finding = tuple[str, str]


def overview(suite: Suite) -> dict[str, Any]:
    journal, saved, sizing = entries(suite)[::-1], None, None
    with suppress(InputError):
        saved = read_allocation(suite)
        allocation = saved or allocate(suite)
        sizing = Sizing(allocation.halfwidth, fillings(suite, allocation))
    return {
        "name": suite.path.resolve().name,
        "option": suite.option,
        "written": now()[:19].replace("T", " ") + " UTC",
        "gates": gates(suite),
        "sizing": sizing,
        "is_sized": saved is not None,
        "shares": suite.shares,
        "cases": _if_readable(_cases, suite),
        "judges": _if_readable(_judges, suite),
        "drop_rate": drop_rate(suite),
        "uncovered": uncovered_taxonomy(suite),
        "journal": journal,
        "checkpoints": _links(journal, "checkpoint", ""),
        "runs": _links(journal, "run", f"/{PAGE}"),
    }


def details(suite: Suite) -> dict[str, Any]:
    """What only a checkpoint shows, since it takes too long to make after every command."""
    return {
        "remarks": validate(suite),
        "texts": [(case, case_exhibits(case.content)) for case in suite.kept],
        "modes": _if_readable(_modes, suite),
        "checks": _if_readable(_checks, suite),
    }


def _if_readable(rows: Callable[[Suite], Iterator[object]], suite: Suite) -> list[object]:
    try:
        return list(rows(suite))
    except InputError:  # The gates say what is wrong.
        return []


def _links(journal: list[Entry], kind: str, page: str) -> list[tuple[str, str, str]]:
    """A run that was resumed has several entries, and the latest stands."""
    latest = {entry.path: entry for entry in reversed(journal) if entry.kind == kind}
    links = [(quote(f"../{path}{page}"), e.text, e.at) for path, e in latest.items() if path]
    return links[::-1]


def _cases(suite: Suite) -> Iterator[tuple[Case, str, Finding]]:
    for case in suite.cases:
        link = quote(f"../{suite.file_of(case).relative_to(suite.path)}")
        yield case, link, _screen_state(suite, case)


def _screen_state(suite: Suite, case: Case) -> Finding:
    if case.dropped:
        return "muted", f"dropped: {case.dropped.reason}"
    if screen := current_screen(suite, case):
        return ("good", "passed") if is_screened(suite, case) else ("bad", screen.problem or "")
    return "warn", "edited since" if case.screen else "not yet"


def _judges(suite: Suite) -> Iterator[object]:
    for name, judge in suite.judges.items():
        doubt = NEVER_ASKED if name in suite.idle_judges else judge.doubt
        yield judge, without_secrets(judge.question), doubt


def _modes(suite: Suite) -> Iterator[object]:
    for name, mode in suite.definition.failure_modes.items():
        checks = dict.fromkeys([*mode.checks, *({name} & suite.code_checks.keys())])
        judges = [f"the judge {j.id}" for j in suite.judges.values() if j.failure_mode == name]
        yield name, mode, sum(name in case.failure_modes for case in suite.kept), [*checks, *judges]


def _checks(suite: Suite) -> Iterator[tuple[str, str, Finding]]:
    screens = [screen for case in suite.kept if (screen := current_screen(suite, case))]
    for name, source in suite.code_checks.items():
        finding = "muted", "has not been seen to fail an agent that only claims success"
        if fooled := next((screen for screen in screens if name in screen.fooled), None):
            finding = "bad", f"is refused: {clipped(fooled.fooled_by or 'a claim', 80)!r} fools it"
        elif held := sum(name in screen.saw_world for screen in screens):
            finding = "good", f"held against every claim of success, on {count(held, 'case')}"
        yield name, without_secrets(source), finding
