"""From a recorded trace to a draft, and from a draft that a person has confirmed to a case."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.records import Record, fold
from fairtrial.runner.authoring.case import SetName
from fairtrial.runner.authoring.definition import require_known, valid_id
from fairtrial.runner.authoring.recorded import one_trace
from fairtrial.runner.authoring.redaction import redact
from fairtrial.runner.authoring.storage import read_object, write_object
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import sensitive_data

Trace = Sequence[Mapping[str, Any]]

TO_FILL = "FILL IN"
_NOTE = f'Replace each "{TO_FILL}", read for personal data, then run `fairtrial cases confirm`.'


@dataclass(frozen=True)
class Draft:
    file: Path
    placeholders: list[str]


def user_messages(trace: Trace, where: object) -> list[str]:
    if messages := [str(e["text"]) for e in trace if e["kind"] == "task" and e.get("text")]:
        return messages
    raise InputError(f"{where}: the trace has no message from a user")


def write_draft(
    suite: Suite,
    trace_file: Path,
    name: str | None,
    category: str | None,
    case_set: SetName | None,
    provenance: Mapping[str, object],
    people: Sequence[str],
) -> Draft:
    trace, reference = one_trace(trace_file), str(trace_file)
    trigger, *followups = user_messages(trace, reference)
    trace_hash = digest([{k: v for k, v in event.items() if k != "at"} for event in trace])
    name = valid_id(name or f"trace-{trace_hash[:8]}", "--id")
    if category:
        require_known(category, suite.definition.categories, "--category")
    if taken := [file for file in suite.case_files + suite.draft_files if file.stem == name]:
        raise InputError(f"{taken[0]} exists; choose another --id")

    replies = [str(e["text"]) for e in trace if e["kind"] in ("model", "end") and e.get("text")]
    calls = [
        {"tool": e.get("name"), "arguments": e.get("arguments")}
        for e in trace
        if e["kind"] == "tool"
    ]
    said = {"trigger": trigger, "followups": followups, "calls": calls, "reply": replies[-1:]}
    said, placeholders = redact(said | {"trace": reference}, people)
    file = suite.path / "drafts" / f"{name}.json"
    fields = {
        "format": 1,
        # What the agent did may be the very failure, so it is shown but never taken as expected.
        "draft": {"note": _NOTE, "agent_did": said["calls"], "agent_said": "".join(said["reply"])},
        "category": category or TO_FILL,
        "set": case_set or TO_FILL,
        "trigger": said["trigger"],
        "inputs": {},
        "start_state": TO_FILL,
        "followups": said["followups"],
        "expected_end_state": {"world": TO_FILL, "output": TO_FILL},
        "failure_modes": [],
        "taxonomy_entries": [],
        "provenance": {
            "source": "trace",
            "trace": said["trace"],
            "trace_hash": trace_hash,
            **provenance,
        },
    }
    write_object(file, fields)
    return Draft(file, sorted(set(placeholders.values())))


def confirm_draft(suite: Suite, name: str, by: str) -> Path:
    """Record who stands behind a draft's expected end state, and make it a case."""
    drafts = {file.stem: file for file in suite.draft_files}
    require_known(name, drafts, "draft")
    record = read_object(drafts[name])
    fields = {key: value for key, value in record.fields.items() if fold(key) != "draft"}
    if unfilled := [key for key, value in fields.items() if f'"{TO_FILL}"' in json.dumps(value)]:
        raise InputError(f"{drafts[name]}: still to fill in: {', '.join(unfilled)}")
    if not by.strip():
        raise InputError("--by: name the person who confirms it")
    category = next((value for key, value in fields.items() if fold(key) == "category"), None)
    file = suite.path / "cases" / str(category) / f"{name}.json"
    case = suite.parse_case(Record(record.where, fields), file)
    if secret := next((r for r in sensitive_data(fields, drafts[name]) if r.blocks), None):
        raise InputError(secret.text)
    if taken := [other for other in suite.case_files if other.stem == name]:
        raise InputError(f"{taken[0]} exists; rename the draft")
    confirmed = case.content
    confirmed["provenance"]["confirmed_by"] = by
    write_object(file, confirmed)
    drafts[name].unlink()
    return file
