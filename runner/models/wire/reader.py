"""Reads one answer, whole or as server-sent events, without changing a byte of it."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.finish import with_common_reason
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import MISSHAPEN, Json, WireFormat, text_of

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


class ReplyReader:
    def __init__(self, api: WireFormat) -> None:
        self.api = api
        self.body: Json = {}
        # Whether the reply has ended, well or with an error.
        self.ended = False
        self._garbled = False

    def read_whole(self, content: bytes) -> None:
        self.ended = True
        with suppress(*MISSHAPEN):
            self.body = dict(json.loads(content))

    def read_event(self, raw: bytes) -> Json:
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        try:
            event = dict(json.loads(data))
        except MISSHAPEN:
            # A server that gives no finish reason has still ended well if it gave its usage.
            self.ended |= data.strip() == b"[DONE]" and bool(self.body.get("usage"))
            return {}
        if event.get("error") or event.get("type") == "error":
            self.body["error"], self.ended = event.get("error") or event, True
            self.body["usage"] = event.get("usage") or self.body.get("usage")
            return event
        try:
            self.ended |= self.api.fold(self.body, event)
        except MISSHAPEN:
            self._garbled = True
        return event

    def reply(self) -> Message:
        """Raises Fault unless a whole reply came."""
        if not self.ended:
            raise Fault(0, "the stream was cut off")
        with suppress(*MISSHAPEN):
            if error := self.api.error(self.body):
                raise Fault.reported(error)
            if not self._garbled:
                return with_common_reason(self.api.message(self.body))
        raise Fault(502, f"what came from {self.api.path} is not a model's reply")

    @property
    def model(self) -> str:
        """The model that the server says answered, or nothing."""
        model = self.body.get("model")
        return text_of(model)[:200] if isinstance(model, str) else ""

    @property
    def usage(self) -> Usage | None:
        with suppress(*MISSHAPEN):
            if (usage := self.api.usage(self.body)).is_sound:
                return usage
        return None
