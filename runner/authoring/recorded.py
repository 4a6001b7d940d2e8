"""Recorded conversations as trace events: a trace of fairtrial's own, or an export of chats."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.store.folder import MANIFEST, TRACE

MAX_CONVERSATIONS = 10_000

_KIND_BY_ROLE = {"user": "task", "human": "task", "assistant": "model", "ai": "model"}
_KIND_BY_ROLE |= dict.fromkeys(["system", "developer", "tool", "function"], "")
_IDS = ("conversation_id", "thread_id", "session_id", "trace_id")
# What an export may say of a conversation, and the names that it may use.
_FACTS = {
    "id": (*_IDS, "id"),
    "category": ("category", "intent"),
    "set": ("set",),
    "inputs": ("inputs",),
    "start_state": ("start_state", "initial_state", "start_world", "state_before"),
    "end_state": ("end_state", "final_state", "end_world", "state_after"),
    "expected_end_state": ("expected_end_state",),
    "failure_modes": ("failure_modes",),
    "agent_version": ("agent_version",),
}


@dataclass
class Conversation:
    where: str
    events: list[dict[str, Any]] = field(default_factory=list)
    # By the names in `_FACTS`.
    facts: dict[str, Any] = field(default_factory=dict)


def conversations(path: Path) -> list[Conversation]:
    """`path` is a file, or a session's folder."""
    found: dict[object, Conversation] = {}
    for number, record in enumerate(_records(path / TRACE if path.is_dir() else path)):
        fields = record.fields
        is_whole = "messages" in fields
        # Loose messages belong together by their conversation's id, or all to one without it.
        thread = next((str(fields[name]) for name in _IDS if fields.get(name)), None)
        own = found.setdefault(number if is_whole else thread, Conversation(record.where))
        if len(found) > MAX_CONVERSATIONS:
            raise InputError(f"{path}: over {MAX_CONVERSATIONS:,} conversations; draft a sample")
        if "kind" in fields and not is_whole:
            own.events.append(fields)
            worlds = {"start_state": fields.get("start"), "end_state": fields.get("end")}
            own.facts |= _facts(worlds) if fields["kind"] == "world" else {}
            continue
        own.facts = _facts(fields if is_whole else fields | {"id": None}) | own.facts
        try:
            for message in _parsed(fields.get("messages", [fields.get("message")])):
                own.events += _events(message if isinstance(message, dict) else fields)
        except ValueError as error:
            raise InputError(f"{record.where}: {error}") from None
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{record.where}: not chat messages with `role` and `content`"
            ) from None
    return list(found.values()) or [Conversation(str(path))]


def one_trace(path: Path) -> list[dict[str, Any]]:
    first, *others = conversations(path)
    if others:
        raise InputError(f"{others[0].where}: a second conversation; give one at a time")
    return first.events


def from_a_run(path: Path) -> bool:
    """Whether the trace lies in a run's folder, which makes it synthetic and not real traffic."""
    return any((folder / MANIFEST).is_file() for folder in path.resolve().parents[:5])


def _records(file: Path) -> Iterator[Record]:
    for record in read_records(file, ["role", "content"]):
        fields = _folded(record.fields)
        inner = fields.get("conversations", fields.get("data"))
        if isinstance(inner, list) and all(isinstance(each, dict) for each in inner):
            for number, each in enumerate(inner, 1):
                yield Record(f"{record.where}: conversation {number}", _folded(each))
        else:
            yield Record(record.where, fields)


def _facts(fields: dict[str, Any]) -> dict[str, Any]:
    metadata = fields.get("metadata")
    given = (_folded(metadata) if isinstance(metadata, dict) else {}) | fields
    return {
        fact: _parsed(given[name])
        for fact, names in _FACTS.items()
        for name in reversed(names)
        if given.get(name) not in (None, "")
    }


def _parsed(value: Any) -> Any:
    """Tables and traces hold nested data as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _folded(fields: dict[str, Any]) -> dict[str, Any]:
    return {fold(key): value for key, value in fields.items()}


def _events(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    message = _folded(given)
    content = message.get("content") or ""
    # An agent's own log also has lines that are no messages, and gives each a type.
    if content and not {"role", "type"} & message.keys():
        raise ValueError("a message has no `role`")
    parts = [{"text": content}] if isinstance(content, str) else list(map(_folded, content))
    by_type = message.get("type") if message.get("type") in _KIND_BY_ROLE else "system"
    role = str(message.get("role", by_type)).strip().lower()
    if role not in _KIND_BY_ROLE:
        raise ValueError(f"role: {role!r} is none of {', '.join(_KIND_BY_ROLE)}")
    if not (kind := _KIND_BY_ROLE[role]):
        return
    if text := "\n".join(part["text"] for part in parts if "text" in part):
        yield {"kind": kind, "text": text}
    for part in parts:
        if part.get("type") == "tool_use":
            yield {"kind": "tool", "name": part["name"], "arguments": part["input"]}
    for call in message.get("tool_calls") or ():
        yield {"kind": "tool", **call["function"]}
