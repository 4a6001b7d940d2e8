"""Reads a stream of server-sent events, without changing a byte of it."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fairtrial.runner.models.apis import MISSHAPEN, Api, Json
from fairtrial.runner.models.meter import Fault

_EVENT_END = re.compile(rb"\r?\n\r?\n")


def event_batches(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The server-sent events that each chunk completes, byte for byte."""
    pending = bytearray()
    for chunk in chunks:
        searched = max(0, len(pending) - 3)
        pending += chunk
        if ends := [match.end() for match in _EVENT_END.finditer(pending, searched)]:
            yield [bytes(pending[start:end]) for start, end in itertools.pairwise([0, *ends])]
            del pending[: ends[-1]]
    if pending:
        yield [bytes(pending)]


def event_data(raw: bytes) -> Json:
    data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
    with suppress(*MISSHAPEN):
        return dict(json.loads(data))
    return {}


def fold(api: Api, body: Json, event: Json) -> bool:
    if event.get("error") or event.get("type") == "error":
        raise Fault.reported(event.get("error") or event)
    try:
        return api.fold(body, event)
    except MISSHAPEN:
        raise Fault(502, "the stream holds an event that makes no sense") from None
