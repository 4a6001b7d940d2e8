"""Lets a session that was lost go on from the replies that it had already paid for."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fairtrial.hashing import digest
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Message, Model, Tools
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.rows import SessionKey


@dataclass(frozen=True)
class PaidReply:
    """One line of a session's replies file, on its way to the driver."""

    session: SessionKey
    line: bytes


@dataclass(frozen=True)
class _StoredReply:
    # A digest of the model and of all that it was sent.
    request: str
    reply: Message
    raw: Any
    usages: tuple[Usage, ...]
    seconds: float


class Replay:
    """A stored reply is given back only to the very request that it answered."""

    def __init__(self, stored: Sequence[bytes], keep: Callable[[PaidReply], None]) -> None:
        self._keep = keep
        self._stored: dict[str, deque[_StoredReply]] = {}
        for line in stored:
            with suppress(ValidationError):
                entry = _stored_replies().validate_json(line)
                self._stored.setdefault(entry.request, deque()).append(entry)

    def reply(
        self, request: str, spec: ModelSpec, budget: Budget, ask: Callable[[], Message]
    ) -> Message:
        if waiting := self._stored.get(request):
            entry = waiting.popleft()
            budget.clock.advance(entry.seconds)
            for usage in entry.usages:
                budget.count(spec.priced(usage) if usage.prompt is not None else usage)
            return replace(entry.reply, raw=entry.raw and _raw_replies().validate_python(entry.raw))
        calls, began = len(budget.usages), budget.clock.elapsed
        reply = ask()
        raw = reply.raw and _raw_replies().dump_python(reply.raw, mode="json")
        usages = tuple(usage for usage in budget.usages[calls:] if not usage.lost)
        seconds = budget.clock.elapsed - began
        # Text that is not valid Unicode cannot be stored, and such a call is simply made again.
        with suppress(ValueError):
            line = _stored_replies().dump_json(
                _StoredReply(request, replace(reply, raw=None), raw, usages, seconds)
            )
            self._keep(PaidReply(budget.session, line + b"\n"))
        return reply


@dataclass(frozen=True)
class ReplayingModel:
    live: Model
    spec: ModelSpec
    budget: Budget
    replay: Replay

    @property
    def context(self) -> int:
        return self.live.context

    def reply(self, system: str, messages: Sequence[Message], tools: Tools) -> Message:
        sent = [system, [message.checksum for message in messages], tools]
        request = digest([self.spec.identity, self.spec.server, sent])
        return self.replay.reply(
            request, self.spec, self.budget, lambda: self.live.reply(system, messages, tools)
        )


@cache
def _stored_replies() -> TypeAdapter[_StoredReply]:
    return TypeAdapter(_StoredReply)


@cache
def _raw_replies() -> TypeAdapter[Any]:
    from fairtrial.runner.models.library.history import RawReply

    return TypeAdapter(RawReply)
