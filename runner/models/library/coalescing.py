"""Joins a stream's small pieces of text, since an SDK spends 0.1 ms on each event."""

import json
from collections.abc import Iterable
from typing import Any

from fairtrial.runner.models.wire.format import Json

_TEXTS = {
    *("content", "text", "delta", "arguments", "partial_json"),
    *("thinking", "reasoning", "reasoning_content", "summary"),
}
_IGNORED = {"sequence_number", "obfuscation", "created"}


def coalesced(events: Iterable[tuple[bytes, Json]]) -> bytes:
    """The same stream, with each run of deltas that differ only in their text as one event."""
    runs: list[tuple[bytes, object, list[Json]]] = []
    for raw, event in events:
        is_delta = str(event.get("type")).endswith("delta") or event.get("choices")
        shape = _without_text(event) if is_delta else None
        if shape and runs and runs[-1][1] == shape and not _starts_a_call(raw):
            runs[-1][2].append(event)
        else:
            runs.append((raw, shape, [event]))
    return b"".join(raw if len(run) == 1 else _encoded(_joined(run)) for raw, _, run in runs)


def _starts_a_call(raw: bytes) -> bool:
    """Some servers send each whole call without an id or an index."""
    return b'"name"' in raw


def _without_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_text, value))
    if not isinstance(value, dict):
        return value
    return {
        name: str if name in _TEXTS and isinstance(item, str) else _without_text(item)
        for name, item in value.items()
        if name not in _IGNORED
    }


def _joined(values: list[Any], name: str = "") -> Any:
    first = values[0]
    if name in _IGNORED:
        return first
    if isinstance(first, list):
        return [_joined(list(items)) for items in zip(*values, strict=True)]
    if isinstance(first, dict):
        return {key: _joined([each.get(key) for each in values], key) for key in first}
    return "".join(values) if name in _TEXTS and isinstance(first, str) else first


def _encoded(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
