"""The owner's two pages: all activity so far, and a checkpoint that asks for a decision."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from fairtrial.runner.authoring.gates import GateName
from fairtrial.runner.authoring.journal import log
from fairtrial.runner.authoring.page_contents import details, overview
from fairtrial.runner.authoring.storage import write_text
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.report.html import render
from fairtrial.runner.store.folder import RunFolder
from fairtrial.text import count, listed

RELOAD_SECONDS = 5
Details = TypeVar("Details")

_TEMPLATES = Path(__file__).with_name("templates")
_ACTIVITY = Path("pages", "activity.html")
_USUAL_QUESTIONS: dict[GateName, str] = {
    "allocation": "Is the smallest detectable effect small enough, and are the shares right?",
    "validation": "Is all the personal data that these cases may hold fit to be kept?",
    "screening": "Is each case's expected result what you would want?",
    "checks": "Do these checks catch every failure that matters to you?",
    "judges": "Are the judges accurate enough for their answers to fail a session?",
}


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


def log_run(suite: Suite, folder: Path) -> None:
    run = RunFolder(folder)
    sessions = f"{count(len(run.rows), 'session')} of {listed(run.manifest.variants)}"
    path = os.path.relpath(folder.resolve(), suite.path.resolve())
    log(suite, "run", f"{folder}: {sessions}", path=path)
    refresh_activity(suite)


def activity(suite: Suite) -> Path:
    page = render(_TEMPLATES / "activity.html", refresh=RELOAD_SECONDS, **overview(suite))
    write_text(suite.path / _ACTIVITY, page)
    return suite.path / _ACTIVITY


def refresh_activity(suite: Suite) -> None:
    """Bring the page up to date, if anyone has asked for it."""
    if (suite.path / _ACTIVITY).exists():
        activity(Suite(suite.path))


def write_checkpoint(suite: Suite, gate: GateName, questions: Sequence[str], summary: str) -> Path:
    """Each checkpoint has a page of its own, which is never written again."""
    questions = questions or [_USUAL_QUESTIONS[gate]]
    for question in questions:
        log(suite, "question", question, gate=gate)
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (f"pages/checkpoint-{gate}{ending}.html" for ending in endings)
    path = next(path for path in paths if not (suite.path / path).exists())
    asked = {"gate": gate, "questions": questions, "summary": summary}
    page = render(_TEMPLATES / "checkpoint.html", **asked, **overview(suite), **details(suite))
    write_text(suite.path / path, page)
    log(suite, "checkpoint", f"{gate}: {questions[0]}", gate=gate, path=path)
    activity(suite)
    return suite.path / path
