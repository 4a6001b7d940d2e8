"""From recorded conversations to drafts, and from a draft that a person confirms to a case."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.records import Record, as_keyword, fold
from fairtrial.runner.authoring.case import Case, Drop, SetName
from fairtrial.runner.authoring.definition import require_known, valid_id
from fairtrial.runner.authoring.recorded import Conversation, conversations
from fairtrial.runner.authoring.redaction import redact
from fairtrial.runner.authoring.storage import read_object, write_object
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import secrets_in

TO_FILL = "FILL IN"
_NOTE = f'Replace each "{TO_FILL}", read for personal data, then run `fairtrial cases confirm`.'


@dataclass(frozen=True)
class DraftOptions:
    """What the owner says of the conversations. It outranks what they say of themselves."""

    name: str | None
    category: str | None
    case_set: SetName | None
    failure_modes: Sequence[str]
    people: Sequence[str]
    provenance: Mapping[str, object]


@dataclass
class Drafted:
    files: list[Path] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)
    # Where a conversation is -> why it has no draft.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        return self.files[0]


def user_messages(trace: Sequence[Mapping[str, Any]], where: object) -> list[str]:
    if messages := _texts(trace, "task"):
        return messages
    raise InputError(f"{where}: the trace has no message from a user")


def write_drafts(suite: Suite, export: Path, options: DraftOptions) -> Drafted:
    """In an export of many, a conversation that has been drafted before is passed over."""
    found, made = conversations(export), Drafted()
    if options.category:
        require_known(options.category, suite.definition.categories, "--category")
    for mode in options.failure_modes:
        require_known(mode, suite.definition.failure_modes, "--failure-mode")
    if options.name:
        valid_id(options.name, "--id")
    is_alone = len(found) == 1
    taken = {file.stem.casefold(): file for file in suite.case_files + suite.draft_files}
    known = {case.provenance.trace_hash for case in suite.cases}
    known |= {
        _part(draft_fields(file), "provenance").get("trace_hash") for file in suite.draft_files
    }
    placeholders: set[str] = set()
    for number, conversation in enumerate(found, 1):
        trace_hash = _hash(conversation)
        if not is_alone and (trace_hash in known or not _texts(conversation.events, "task")):
            why = "drafted before" if trace_hash in known else "no message from a user"
            made.skipped[f"{conversation.where} (number {number})"] = why
            continue
        fields, own_id, used = _draft(suite, conversation, export, options)
        if not is_alone:
            fields["provenance"]["trace"] += f"#{own_id or trace_hash[:8]}"
        name = own_id or f"trace-{trace_hash[:8]}"
        if options.name:
            name = options.name if is_alone else f"{options.name}-{number}"
        if name.casefold() in taken:
            if is_alone:
                raise InputError(f"{taken[name.casefold()]} exists; choose another --id")
            name = f"{name[:90]}-{trace_hash[:8]}"
        file = taken[name.casefold()] = suite.path / "drafts" / f"{name}.json"
        write_object(file, fields)
        known.add(trace_hash)
        made.files.append(file)
        placeholders |= used
    made.placeholders = sorted(placeholders)
    return made


def _hash(conversation: Conversation) -> str:
    events = [{k: v for k, v in event.items() if k != "at"} for event in conversation.events]
    start = conversation.facts.get("start_state")
    is_apart = start is not None and not any(event["kind"] == "world" for event in events)
    return digest([events, start] if is_apart else events)


def _texts(trace: Sequence[Mapping[str, Any]], *kinds: str) -> list[str]:
    return [str(event["text"]) for event in trace if event["kind"] in kinds and event.get("text")]


def _draft(
    suite: Suite, conversation: Conversation, export: Path, options: DraftOptions
) -> tuple[dict[str, Any], str | None, set[str]]:
    """The draft's fields, the conversation's own id if it can name a file, and the placeholders."""
    trace, facts = conversation.events, conversation.facts
    trigger, *followups = user_messages(trace, export)
    calls = [
        {"tool": event.get("name"), "arguments": event.get("arguments")}
        for event in trace
        if event["kind"] == "tool"
    ]
    reply = "".join(_texts(trace, "model", "end")[-1:])
    private = ("id", "inputs", "start_state", "end_state", "expected_end_state")
    said = {"trigger": trigger, "followups": followups, "calls": calls, "reply": reply}
    said |= {name: facts[name] for name in private if name in facts} | {"trace": str(export)}
    said, placeholders = redact(said, options.people)

    # What the agent did may be the very failure, so only a person can make it the expected state.
    notes = {"note": _NOTE, "agent_did": said["calls"], "agent_said": said["reply"]}
    notes |= {"agent_left": said["end_state"]} if "end_state" in said else {}
    categories = {fold(name): name for name in suite.definition.categories}
    only = next(iter(categories.values())) if len(categories) == 1 else TO_FILL
    modes = suite.definition.failure_modes
    checked = [name for name, mode in modes.items() if not mode.monitor_only] or list(modes)
    provenance = {"source": "trace", "trace": said["trace"], "trace_hash": _hash(conversation)}
    provenance |= {"agent_version": str(facts["agent_version"])} if "agent_version" in facts else {}
    fields = {
        "format": 1,
        "draft": notes,
        "category": options.category or categories.get(fold(str(facts.get("category"))), only),
        "set": options.case_set or as_keyword(facts.get("set", TO_FILL), SetName),
        "trigger": said["trigger"],
        "inputs": said.get("inputs", {}),
        "start_state": said.get("start_state", TO_FILL),
        "followups": said["followups"],
        "expected_end_state": said.get("expected_end_state", {"world": TO_FILL, "output": TO_FILL}),
        "failure_modes": list(options.failure_modes) or facts.get("failure_modes") or checked,
        "taxonomy_entries": [],
        "provenance": provenance | {k: v for k, v in options.provenance.items() if v is not None},
    }
    own_id = str(said.get("id", ""))
    is_usable = re.fullmatch(r"\w[\w.-]{0,99}", own_id)
    return fields, own_id if is_usable else None, set(placeholders.values())


def draft_file(suite: Suite, name: str) -> Path:
    files = {file.stem: file for file in suite.draft_files}
    require_known(name, files, "draft")
    return files[name]


def draft_fields(file: Path) -> dict[str, Any]:
    return {fold(key): value for key, value in read_object(file).fields.items()}


def draft_notes(fields: Mapping[str, Any]) -> dict[str, Any]:
    """What the recorded agent did, and the draft's drop if it has one."""
    return _part(fields, "draft")


def _part(fields: Mapping[str, Any], name: str) -> dict[str, Any]:
    return part if isinstance(part := fields.get(name), dict) else {}


def as_recorded(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The expected end state, with what the agent did wherever the owner has filled in nothing."""
    notes = draft_notes(fields)
    recorded = {"world": notes.get("agent_left", TO_FILL), "output": notes.get("agent_said", "")}
    typed = {fold(key): value for key, value in _part(fields, "expected_end_state").items()}
    return {k: recorded.get(k, v) if v == TO_FILL else v for k, v in typed.items()} or recorded


def is_dropped(file: Path) -> bool:
    return bool(draft_notes(draft_fields(file)).get("dropped"))


def drop_draft(suite: Suite, name: str, drop: Drop | None) -> None:
    fields = draft_fields(file := draft_file(suite, name))
    notes = {key: value for key, value in draft_notes(fields).items() if key != "dropped"}
    write_object(file, fields | {"draft": notes | ({"dropped": vars(drop)} if drop else {})})


def confirmable(suite: Suite, name: str, expected: object = None) -> Case:
    """The case that a draft would become, with `expected` as its end state if that is given."""
    fields = draft_fields(source := draft_file(suite, name))
    if draft_notes(fields).get("dropped"):
        raise InputError(f"{source}: it was dropped; `fairtrial cases screen --restore {name}`")
    fields.pop("draft", None)
    fields |= {} if expected is None else {"expected_end_state": expected}
    if unfilled := [key for key, value in fields.items() if f'"{TO_FILL}"' in json.dumps(value)]:
        raise InputError(f"{source}: still to fill in: {', '.join(unfilled)}")
    file = suite.path / "cases" / str(fields.get("category")) / f"{name}.json"
    case = suite.parse_case(Record(str(source), fields), file)
    if suite.definition.failure_modes and not case.failure_modes:
        raise InputError(f"{source}: failure_modes: name at least one, or no judge is asked")
    for secret in secrets_in(fields, source):
        raise InputError(secret.text)
    if taken := [other for other in suite.case_files if other.stem == name]:
        raise InputError(f"{taken[0]} exists; rename the draft")
    return case


def confirm_draft(suite: Suite, case: Case, by: str, *, is_read: bool = False) -> Path:
    """Records who stands behind a draft's expected end state, and makes it a case."""
    if not by.strip():
        raise InputError("--by: name the person who confirms it")
    provenance = case.provenance.model_copy(update={"confirmed_by": by})
    case = case.model_copy(update={"provenance": provenance})
    reading = {"reading": vars(case.reading_by(by))} if is_read else {}
    file = suite.path / "cases" / case.category / f"{case.id}.json"
    write_object(file, case.content | reading)
    draft_file(suite, case.id).unlink()
    return file
