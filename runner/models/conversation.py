"""The messages that pass between the built-in loop and a model, in no provider's format."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

CHARACTERS_PER_TOKEN = 4

Tools = Sequence[Mapping[str, Any]]


class Halt(Exception):
    """The session ends here by the agent's own doing, and is graded on what it left."""

    def __init__(self, stop: str, detail: str = "") -> None:
        super().__init__(detail or stop)
        self.stop, self.detail = stop, detail


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    # None where the model sent something other than a JSON object.
    arguments: Mapping[str, Any] | None

    def text(self, argument: str) -> str:
        value = (self.arguments or {}).get(argument)
        return value if isinstance(value, str) else ""

    @cached_property
    def signature(self) -> str:
        return f"{self.name} {json.dumps(self.arguments, sort_keys=True)}"


@dataclass(frozen=True)
class Result:
    output: str
    ok: bool = True
    # False for a call that a guard refused.
    ran: bool = True


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    # For a tool's result: the call that it answers, and whether that worked.
    call_id: str = ""
    ok: bool = True
    # For a reply: why it ended, and the model and settings that the call really used.
    finish: str = ""
    used: Mapping[str, str | float] = field(default_factory=dict)
    # The reply in its provider's own form, from which it is sent back with its reasoning.
    raw: object = field(default=None, compare=False, repr=False)

    @cached_property
    def checksum(self) -> int:
        """Changes when a guard edits what the model would see."""
        parts = (self.role, self.text, self.call_id, *(call.signature for call in self.calls))
        return zlib.crc32("\0".join(parts).encode(errors="replace"))

    @property
    def traced(self) -> dict[str, Any]:
        """A reply's fields in a trace."""
        calls = [{"name": call.name, "arguments": call.arguments or {}} for call in self.calls]
        known = {"finish": self.finish, "used": dict(self.used)} if self.used else {}
        return {"text": self.text, "calls": calls, **known}


def estimated_tokens(messages: Sequence[Message]) -> int:
    characters = sum(
        len(message.text) + sum(len(call.signature) for call in message.calls)
        for message in messages
    )
    return characters // CHARACTERS_PER_TOKEN


def estimated_prompt(system: str, messages: Sequence[Message], tools: Tools) -> int:
    return estimated_tokens(messages) + len(system + json.dumps(tools)) // CHARACTERS_PER_TOKEN


class Model(Protocol):
    """One session's use of a model. Each reply is charged to that session's budget."""

    @property
    def context(self) -> int:
        """The most tokens that a prompt may hold."""

    def reply(self, system: str, messages: Sequence[Message], tools: Tools) -> Message:
        """Raises Halt, InfrastructureError or RunStopped."""
