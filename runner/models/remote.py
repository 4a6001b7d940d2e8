"""A real model as the built-in loop uses it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from fairtrial.runner.models.apis import CHAT, MESSAGES, Api, Json
from fairtrial.runner.models.conversation import Call, Halt, Message
from fairtrial.runner.models.meter import Fault
from fairtrial.runner.models.provider import Provider

Tools = Sequence[Mapping[str, Any]]

_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class RemoteModel:
    provider: Provider

    @property
    def context(self) -> int:
        return self.provider.spec.context

    def reply(self, system: str, messages: Sequence[Message], tools: Tools) -> Message:
        spec = self.provider.spec
        api: Api = MESSAGES if spec.provider == "anthropic" else CHAT
        build = self._messages_request if api is MESSAGES else self._chat_request
        try:
            _, reply = self.provider.request(
                api,
                build(system, messages, tools),
                lambda response: self.provider.whole(api, response),
                control=(api, build("Be brief.", [Message("user", "Say ok.")], tools)),
            )
        except Fault as fault:
            raise Halt("context" if fault.too_long else "rejected", str(fault)) from None
        # Some servers leave ids out or repeat them, and others turn such a history down.
        taken = {call.id for message in messages for call in message.calls}
        calls: list[Call] = []
        for call in reply.message.calls:
            if call.id in taken or not _PORTABLE.fullmatch(call.id):
                call = replace(
                    call, id=f"call_{len(self.provider.meter.budget.usages)}_{len(calls)}"
                )
            taken.add(call.id)
            calls.append(call if _PORTABLE.fullmatch(call.name) else replace(call, name="unknown"))
        blocks = reply.body["content"] if api is MESSAGES else ()
        thinking = [block for block in blocks if block["type"].endswith("thinking")]
        return replace(reply.message, calls=tuple(calls), reasoning=(spec.name, thinking))

    def _chat_request(self, system: str, messages: Sequence[Message], tools: Tools) -> Json:
        request: Json = {
            "messages": [{"role": "system", "content": system}, *map(_chat_message, messages)],
            "max_completion_tokens": self.provider.spec.entry.max_reply,
        }
        if tools:
            request["tools"] = [{"type": "function", "function": tool} for tool in tools]
        return request

    def _messages_request(self, system: str, messages: Sequence[Message], tools: Tools) -> Json:
        turns: list[Json] = [
            {
                "role": "assistant" if by_model else "user",
                "content": [block for message in run for block in self._blocks(message)],
            }
            for by_model, run in groupby(messages, lambda message: message.role == "assistant")
        ]
        turns[-1]["content"][-1] |= _CACHED
        request: Json = {
            "system": [{"type": "text", "text": system} | _CACHED],
            "messages": turns,
            "max_tokens": self.provider.spec.entry.max_reply,
        }
        if tools:
            request["tools"] = [
                {
                    "name": t["name"],
                    "description": t["description"],
                    "input_schema": t["parameters"],
                }
                for t in tools
            ]
        return request

    def _blocks(self, message: Message) -> list[Json]:
        text = message.text if message.text.strip() else "(empty)"
        if message.role == "tool":
            result = {"tool_use_id": message.call_id, "content": text, "is_error": not message.ok}
            return [{"type": "tool_result", **result}]
        author, thinking = message.reasoning
        blocks = list(thinking) if author == self.provider.spec.name else []
        if message.text.strip() or not message.calls:
            blocks.append({"type": "text", "text": text})
        return blocks + [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
            for call in message.calls
        ]


def _chat_message(message: Message) -> Json:
    encoded: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        encoded["tool_call_id"] = message.call_id
    if message.calls:
        # Broken arguments go back as `{}`: servers parse the history, and fail on what is not JSON.
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.arguments or {}, ensure_ascii=False),
                },
            }
            for call in message.calls
        ]
    return encoded
