"""Turns the loop's messages into the library's, replaying each reply as it came."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from fairtrial.runner.models.conversation import Call, Message
from fairtrial.runner.models.spec import ModelSpec

# Servers refuse a turn with nothing in it.
_EMPTY = "(empty)"
# These speak Messages too, but need all their reasoning back and do not bind it.
_UNBOUND = re.compile("deepseek|kimi|minimax|glm", re.IGNORECASE)


@dataclass(frozen=True)
class RawReply:
    """A reply in its provider's own form. `pydantic.TypeAdapter` stores and loads it as JSON."""

    model: str
    response: ModelResponse
    # Checksums of the reply as the loop got it, and of the conversation that it answered.
    own: int
    after: int


def raw_reply(
    spec: ModelSpec,
    response: ModelResponse,
    reply: Message,
    system: str,
    history: Sequence[Message],
) -> RawReply:
    *_, after = _checksums(system, history)
    return RawReply(spec.name, _matching(response, reply), reply.checksum, after)


def library_messages(
    spec: ModelSpec, system: str, messages: Sequence[Message]
) -> list[ModelMessage]:
    history: list[ModelMessage] = []
    parts: list[ModelRequestPart] = [SystemPromptPart(system)]
    names: dict[str, str] = {}
    for message, after in zip(messages, _checksums(system, messages), strict=False):
        text = message.text if message.text.strip() else _EMPTY
        if message.role == "user":
            parts.append(UserPromptPart(text))
        elif message.role == "tool":
            # Where an API has no field for a failure, the library would wrap the text in JSON.
            failed = not message.ok and spec.api in ("messages", "converse")
            outcome: Any = "failed" if failed else "success"
            name = names.get(message.call_id, "unknown")
            parts.append(ToolReturnPart(name, text, message.call_id, outcome=outcome))
        else:
            history += [ModelRequest(parts)] if parts else []
            history.append(_replayed(spec, message, after))
            parts = []
            names |= {call.id: call.name for call in message.calls}
    return [*history, ModelRequest(parts)]


def _checksums(system: str, messages: Sequence[Message]) -> Iterator[int]:
    """Of all that precedes each message, and then of the whole."""
    yield (total := zlib.crc32(system.encode(errors="replace")))
    for message in messages:
        yield (total := zlib.crc32(message.checksum.to_bytes(4), total))


def _replayed(spec: ModelSpec, message: Message, after: int) -> ModelResponse:
    raw = message.raw
    if not isinstance(raw, RawReply) or raw.model != spec.name:
        return _matching(ModelResponse([]), message)
    edited = raw.own != message.checksum
    response = _matching(raw.response, message) if edited else raw.response
    if (edited or raw.after != after) and _binds_thinking(spec):
        parts = [part for part in response.parts if not isinstance(part, ThinkingPart)]
        return replace(response, parts=parts, metadata=None)
    return response


def _binds_thinking(spec: ModelSpec) -> bool:
    """Claude refuses a thinking block once anything before it has changed."""
    return "claude" in spec.id or (spec.api == "messages" and not _UNBOUND.search(spec.id))


def _matching(response: ModelResponse, message: Message) -> ModelResponse:
    """The response with the message's text and calls. Its reasoning keeps its place."""
    same_text = _squeezed(response.text or "") == _squeezed(message.text)
    texts = [message.text] if message.text.strip() and not same_text else []
    calls = list(message.calls)
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            parts += [_matching_call(part, calls.pop(0))] if calls else []
        elif not isinstance(part, TextPart) or (
            same_text and (part.content.strip() or part.provider_details)
        ):
            parts.append(part)
        elif texts:
            parts.append(replace(part, content=texts.pop()))
    parts += map(TextPart, texts)
    parts += [_matching_call(ToolCallPart(call.name), call) for call in calls]
    if not (message.text.strip() or message.calls):
        parts.append(TextPart(_EMPTY))
    return replace(response, parts=parts)


def _matching_call(part: ToolCallPart, call: Call) -> ToolCallPart:
    """Broken arguments go back as `{}`: servers parse the history, and fail on what is not JSON."""
    arguments = dict(call.arguments or {})
    try:
        same = isinstance(part.args, str) and json.loads(part.args) == arguments
    except (ValueError, RecursionError):
        same = False
    given = part.args if same else json.dumps(arguments, ensure_ascii=False)
    return replace(part, tool_name=call.name, tool_call_id=call.id, args=given)


def _squeezed(text: str) -> str:
    return "".join(text.split())
