"""Grades wrong versions of a task's reference, to see whether its tests notice."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fairtrial.runner.session import PreparedTask
from fairtrial.suites.audit.wrong_versions import EditableReference, WrongVersion
from fairtrial.suites.task import Problem

MAX_PROMPT_PART = 20_000
# Gives a model's reply to a system prompt and a message.
Writer = Callable[[str, str], str]

_PROMPT = Path(__file__).with_name("wrong_versions.md")


@dataclass(frozen=True)
class Strength:
    tried: int
    survivors: tuple[WrongVersion, ...]
    # How many of those that were tried a model wrote.
    by_model: int = 0


def measure_strength(task: PreparedTask, most: int, writer: Writer | None = None) -> Strength:
    """The task must have passed the screen. A version is graded as an agent's work would be."""
    reference, verifier = EditableReference(task.problem), task.verifier
    written = list(_written(task.problem, reference, most, writer)) if writer else []
    in_turn = [v for turn in zip_longest(written, reference.wrong_versions()) for v in turn if v]
    distinct = {v.solution.patch: v for v in in_turn if v.solution.patch != reference.patch}
    versions = list(distinct.values())[:most]
    survivors = (v for v in versions if verifier.grade(verifier.act_out(v.solution)).passed)
    return Strength(len(versions), tuple(survivors), sum(v in written for v in versions))


def _written(
    problem: Problem, reference: EditableReference, most: int, writer: Writer
) -> Iterator[WrongVersion]:
    if not reference.patch:
        return
    statement, patch = problem.task.statement[:MAX_PROMPT_PART], reference.patch[:MAX_PROMPT_PART]
    message = json.dumps({"statement": statement, "patch": patch, "count": most})
    reply = writer(_PROMPT.read_text(encoding="utf-8"), message)
    try:
        listed = reply[reply.find("[") : reply.rfind("]") + 1]
        edits = TypeAdapter(list[dict[str, str]]).validate_json(listed)
    except ValidationError:
        return  # The count of a model's versions, which is then zero, tells the user.
    for edit in edits:
        if version := reference.edited("a model's edit", edit.get("old", ""), edit.get("new", "")):
            yield version
