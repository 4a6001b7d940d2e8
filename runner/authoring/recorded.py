"""One recorded conversation as trace events: a trace of fairtrial's own, or chat messages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.readers import json_records
from fairtrial.records import Record, fold
from fairtrial.runner.store.folder import MANIFEST, TRACE

_KIND_BY_ROLE = {"user": "task", "human": "task", "assistant": "model", "ai": "model"}
_KIND_BY_ROLE |= dict.fromkeys(["system", "developer", "tool", "function"], "")


def one_trace(path: Path) -> list[dict[str, Any]]:
    """`path` is the file, or a session's folder."""
    file = path / TRACE if path.is_dir() else path
    records = [Record(each.where, _folded(each.fields)) for each in json_records(file)]
    if len(whole := [record for record in records if "messages" in record.fields]) > 1:
        raise InputError(f"{whole[1].where}: a second conversation; give one at a time")
    events = []
    for record in records:
        if "kind" in record.fields:
            events.append(record.fields)
            continue
        try:
            for message in record.fields.get("messages", [record.fields.get("message")]):
                events += _events(message if isinstance(message, dict) else record.fields)
        except ValueError as error:
            raise InputError(f"{record.where}: {error}") from None
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{record.where}: not chat messages with `role` and `content`"
            ) from None
    return events


def from_a_run(path: Path) -> bool:
    """Whether the trace lies in a run's folder, which makes it synthetic and not real traffic."""
    return any((folder / MANIFEST).is_file() for folder in path.resolve().parents[:5])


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
