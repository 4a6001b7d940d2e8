"""A judge as an answer key carries it to a worker, and what a session gives it to read."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from fairtrial.records import Frozen
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.text import both_ends

# Of one step of a trace, so that a long listing does not crowd out the other steps.
MAX_STEP_CHARACTERS = 2000

Input = Literal[
    "trigger",
    "inputs",
    "followups",
    "start_world",
    "end_world",
    "output",
    "patch",
    "trace",
    "expected_world",
    "expected_output",
]

_SPEAKERS = {"task": "user", "model": "assistant", "output": "printed", "end": "final reply"}


class Question(Frozen):
    id: str
    text: str
    inputs: tuple[Input, ...]
    # Those of its inputs that the case supplies. The session supplies the rest.
    given: dict[str, Any]
    # Set once the judge is calibrated: the model that it was measured with.
    trusted_model: str | None = None
    # For the local judge. It is left out when absent, since a task's hash covers its questions.
    statement: str | None = Field(None, exclude_if=lambda statement: statement is None)


def failure_reason(judge: str) -> str:
    return f"judge {judge} answered yes"


def failed_only_by_a_judge(reason: str | None) -> bool:
    """A row has this reason only if its work passed every other check."""
    return bool(re.fullmatch(failure_reason(r"\S+"), reason or ""))


def session_inputs(
    submission: Submission, trace: Sequence[Mapping[str, Any]] = ()
) -> dict[str, object]:
    return {
        "output": submission.output,
        "patch": submission.patch.decode(errors="replace"),
        "start_world": submission.start.decode(errors="replace"),
        "end_world": submission.end.decode(errors="replace"),
        "trace": "\n".join(_steps(trace)),
    }


def _steps(trace: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """One line a step, as JSON, so that no text of an agent's can pass for another step."""
    for event in trace:
        if event["kind"] == "tool":
            call = json.dumps(event.get("arguments"), ensure_ascii=False)
            step = {"tool": event.get("name"), "arguments": call, "result": event.get("output")}
        elif event["kind"] in _SPEAKERS and event.get("text"):
            step = {_SPEAKERS[event["kind"]]: event["text"]}
        else:
            continue
        short = {k: both_ends(str(v or ""), MAX_STEP_CHARACTERS, "[cut]") for k, v in step.items()}
        yield json.dumps(short, ensure_ascii=False)
