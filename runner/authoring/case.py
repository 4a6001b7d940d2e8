"""A case, as frozen in `cases/<category>/<id>.json`."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from fairtrial.hashing import digest
from fairtrial.records import Frozen, Text
from fairtrial.runner.authoring.definition import Id

SetName = Literal["error-finding", "quality-estimate"]
# Screens by method 1 tried two wordings of a claim, and passed over cases that change nothing.
SCREEN_METHOD = 2


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class EndState(Frozen):
    world: JsonValue
    output: str = ""


class Provenance(Frozen):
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


class CaseScreen(Frozen):
    """What the replays showed. It is current while `of` equals the case's `screen_key`."""

    of: str
    at: str
    method: int = 1
    reference_passes: bool | None = None
    # None where the case expects neither a change nor a reply.
    nothing_fails: bool | None = None
    claim_fails: bool | None = None
    # How many replies were tried, the checks that one of them satisfied, and such a reply.
    wordings: int = 0
    fooled: tuple[str, ...] = ()
    fooled_by: str | None = None
    # The case's work is its reply, and the code checks pass an empty one.
    reply_unchecked: bool = False
    # The checks that no words could satisfy, and so look at side effects.
    saw_world: tuple[str, ...] = ()
    problem: str | None = None


class Reading(Frozen):
    of: str
    at: str
    by: Text


class Drop(Frozen):
    at: str | None = None
    reason: str = ""
    by: str | None = None


class Case(Frozen):
    format: Literal[1] = 1
    id: Id
    category: Id
    set: SetName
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

    screen: CaseScreen | None = None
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
    def is_about_the_reply(self) -> bool:
        return not self.changes_world and bool(self.expected_end_state.output.strip())

    def reading_by(self, reader: str) -> Reading:
        return Reading(of=digest(self.content), at=now(), by=reader)

    @property
    def is_read(self) -> bool:
        return self.reading is not None and self.reading.of == digest(self.content)
