"""A case, as frozen in `cases/<category>/<id>.json`."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    StringConstraints,
    model_validator,
)

from fairtrial.suites.errors import InputError
from fairtrial.suites.files import write_atomically
from fairtrial.suites.records import Record, fold, json_records
from fairtrial.suites.tasks import Frozen, digest

SetName = Literal["error-finding", "quality-estimate"]
SETS: tuple[SetName, ...] = get_args(SetName)


def dashed(word: object) -> object:
    return fold(word).replace("_", "-") if isinstance(word, str) else word


def checked_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} is not an id: use up to 100 letters, digits, dots and dashes")
    return name


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


Id = Annotated[str, AfterValidator(checked_id)]
Text = Annotated[str, StringConstraints(pattern=r"\S")]
CaseSet = Annotated[SetName, BeforeValidator(dashed)]


class Authored(Frozen):
    """Typed by a person, so its keys may be in any letter case, at any depth."""

    @model_validator(mode="before")
    @classmethod
    def _folded_keys(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        folded = {fold(str(key)): value for key, value in fields.items()}
        if len(folded) < len(fields):
            raise ValueError("a key is given twice, in different spellings")
        return folded


class EndState(Authored):
    world: JsonValue
    output: str = ""


class Provenance(Authored):
    source: Text
    synthetic: bool
    export_id: str | None = None
    trace: str | None = None
    trace_hash: str | None = None
    agent_version: str | None = None
    confirmed_by: str | None = None

    @model_validator(mode="after")
    def _real_or_synthetic(self) -> Self:
        if not self.synthetic and not self.trace:
            raise ValueError("name the `trace` that the case came from, or mark it `synthetic`")
        return self


class Screen(Frozen):
    """What the three replays showed, for as long as `of` matches the case, its world and checks."""

    of: str
    at: str
    reference_passes: bool | None = None
    # None where the expected world is the starting one.
    nothing_fails: bool | None = None
    claim_fails: bool | None = None
    fooled: tuple[str, ...] = ()
    # Checks that told the reference from its words alone, so they look at side effects.
    saw_world: tuple[str, ...] = ()
    problem: str | None = None


class Reading(Frozen):
    of: str
    at: str
    by: Text


class Drop(Frozen):
    at: str | None = None
    reason: str = ""


class Case(Authored):
    format: Literal[1] = 1
    id: Id
    category: Id
    set: CaseSet
    trigger: Text
    inputs: dict[str, JsonValue] = Field(default_factory=dict)
    start_state: JsonValue
    followups: tuple[Text, ...] = ()
    expected_end_state: EndState
    # What a right agent would run. By default the expected world is simply put in place.
    reference_command: str | None = None
    failure_modes: tuple[str, ...]
    taxonomy_entries: tuple[str, ...] = ()
    provenance: Provenance

    screen: Screen | None = None
    reading: Reading | None = None
    dropped: Drop | None = None

    @property
    def content(self) -> dict[str, Any]:
        """The case without the records kept in it."""
        return self.model_dump(mode="json", exclude={"screen", "reading", "dropped"})

    @property
    def changes_world(self) -> bool:
        return self.expected_end_state.world != self.start_state

    @property
    def is_read(self) -> bool:
        return self.reading is not None and self.reading.of == digest(self.content)


def read_object(path: Path) -> Record:
    records = list(json_records(path))
    if len(records) != 1:
        raise InputError(f"{path}: expected one JSON object, found {len(records)}")
    return records[0]


def write_text(path: Path, text: str) -> None:
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def write_object(path: Path, fields: dict[str, Any]) -> None:
    write_text(path, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")
