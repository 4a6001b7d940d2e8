"""What every reader returns, and the parts of a row that they all fill in the same way."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fairtrial.errors import InputError
from fairtrial.records import explain
from fairtrial.runner.report.tables import MAX_NAME_LENGTH, MAX_NUMBER
from fairtrial.runner.store.rows import Artifacts, SessionKey
from fairtrial.text import clipped

# Some of a Row's fields. A large job loads several times faster without the Rows themselves.
Fields = dict[str, Any]
Count = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
Amount = Annotated[float, Field(ge=0, le=MAX_NUMBER)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Number = TypeVar("Number", int, float)
Part = TypeVar("Part", bound=BaseModel)

# The stage of the sessions that a job had not reached when it was read.
UNFINISHED = "unfinished"
MAX_SESSIONS = 5_000_000

_AGENTS_ERROR = re.compile(
    r"context.?(window|length)|(prompt|input) is too long|output.?(token|length).?exceeded"
    r"|max(imum)?.?(iteration|budget)|stuck.?in.?(a )?loop|got stuck|AgentTimeout"
    r"|(?<![a-z])LimitExceededError|content.?policy.?violation|RefusalError",
    re.IGNORECASE,
)


class Foreign(BaseModel):
    """Part of another tool's file. Its other keys are ignored, since each release adds some."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class BrokenJson(InputError):
    """A file is not JSON, as when it is still being written."""


@dataclass(frozen=True)
class Imported:
    rows: list[Fields]
    artifacts: Callable[[SessionKey], Artifacts] | None = None
    # For each variant, sessions that are known to be missing, though not on which tasks.
    unplaced: dict[str, int] = field(default_factory=dict)
    # Each variant's settings. Two sources pool a variant only if these agree.
    definitions: dict[str, str] = field(default_factory=dict)
    # The limits that all its sessions ran under.
    conditions: dict[str, Any] = field(default_factory=dict)
    # What a reader of the report should know, each as the end of a sentence about the source.
    notes: list[str] = field(default_factory=list)
    benchmark_size: int | None = None


def parsed(model: type[Part], content: str | bytes | Fields, where: str | Path) -> Part:
    try:
        if isinstance(content, dict):
            return model.model_validate(content)
        return model.model_validate_json(content)
    except ValidationError as error:
        kind = BrokenJson if error.errors()[0]["type"] == "json_invalid" else InputError
        raise kind(str(explain(error, str(where)))) from None


def is_usable(score: float) -> bool:
    """False for NaN and the infinities, too."""
    return abs(score) <= MAX_NUMBER


def scored(score: float) -> Fields:
    return {"outcome": "pass" if score >= 1 else "fail", "score": score}


def excluded(stage: str, reason: str, scope: str = "session") -> Fields:
    return {"outcome": "excluded", "stage": stage, "reason": brief(reason), "scope": scope}


def absent(is_finished: bool) -> Fields:
    """The row of a session that was planned and has no result."""
    if is_finished:
        return excluded("missing", "it was planned, and has no result")
    return excluded(UNFINISHED, "it had not finished")


def is_agents_error(message: str) -> bool:
    """Whether an error says that the agent used up a limit, looped or refused."""
    return bool(_AGENTS_ERROR.search(message[:2000]))


def brief(message: str) -> str:
    return clipped(" ".join(message[:1000].split()), 300)


def known_sum(values: Iterable[Number | None]) -> Number | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
