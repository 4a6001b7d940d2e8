"""The owner's two pages: all activity so far, and a checkpoint that asks for a decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import fillings, read_allocation
from fairtrial.runner.authoring.case import Case, now
from fairtrial.runner.authoring.gates import GateName, drop_rate, gates, uncovered_taxonomy
from fairtrial.runner.authoring.journal import entries, log
from fairtrial.runner.authoring.problems import current_screen
from fairtrial.runner.authoring.storage import write_text
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.report.html import render

RELOAD_SECONDS = 5
Details = TypeVar("Details")

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Conclusion(Generic[Details]):
    """How a command ended. The journal keeps the summary."""

    summary: str
    details: Details
    failed: bool = False


def conclude(
    suite: Suite, command: str, summary: str, details: Details, *, failed: bool = False
) -> Conclusion[Details]:
    log(suite, "command", f"{command}: {summary}")
    refresh_activity(suite)
    return Conclusion(summary, details, failed)


def activity(suite: Suite) -> Path:
    return _write(suite, "activity", "activity.html", refresh=RELOAD_SECONDS)


def refresh_activity(suite: Suite) -> None:
    """Bring the page up to date, if anyone has asked for it."""
    if (suite.path / "pages" / "activity.html").exists():
        activity(Suite(suite.path))


def write_checkpoint(suite: Suite, gate: GateName, questions: Sequence[str], summary: str) -> Path:
    for question in questions:
        log(suite, "question", question, gate=gate)
    context = {"gate": gate, "questions": questions, "summary": summary}
    return _write(suite, f"checkpoint-{gate}", "checkpoint.html", **context)


def _write(suite: Suite, name: str, template: str, **context: object) -> Path:
    try:
        allocation = read_allocation(suite)
        cases = [(case, _screen_state(suite, case)) for case in suite.cases]
    except InputError:  # The gates say what is wrong.
        allocation, cases = None, []
    page = render(
        _TEMPLATES / template,
        name=suite.path.resolve().name,
        option=suite.option,
        written=now()[:19].replace("T", " ") + " UTC",
        gates=gates(suite),
        cells=fillings(suite, allocation) if allocation else [],
        cases=cases,
        drop_rate=drop_rate(suite),
        uncovered=uncovered_taxonomy(suite),
        journal=entries(suite)[::-1],
        **context,
    )
    file = suite.path / "pages" / f"{name}.html"
    write_text(file, page)
    return file


def _screen_state(suite: Suite, case: Case) -> tuple[str, str]:
    """The CSS class and the text that show how the case was screened."""
    if case.dropped:
        return "muted", f"dropped: {case.dropped.reason}"
    if screen := current_screen(suite, case):
        return ("bad", screen.problem) if screen.problem else ("good", "passed")
    return "warn", "edited since" if case.screen else "not yet"
