"""Anthropic's Messages API."""

from collections.abc import Iterator

from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import (
    Json,
    WireFormat,
    extend,
    merge,
    text_of,
    tool_call,
    turns_with,
)


class MessagesFormat(WireFormat):
    path = "/messages"
    client_tools = ("custom", "bash_20", "text_editor_20", "memory_20")

    def message(self, body: Json) -> Message:
        blocks = body["content"]
        calls = tuple(
            tool_call(block["id"], block["name"], block.get("partial_json") or block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        )
        return Message("assistant", text_of(blocks), calls, finish=text_of(body.get("stop_reason")))

    def usage(self, body: Json) -> Usage:
        usage = body["usage"]
        # A compaction by the server is billed, but is left out of the call's own counts.
        iterations = usage.get("iterations") or ()
        parts = [usage, *(each for each in iterations if each["type"] == "compaction")]

        def total(field: str) -> int:
            return sum(part.get(field) or 0 for part in parts)

        cached, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
        if "input_tokens" not in usage:
            raise LookupError("input_tokens")
        return Usage(
            total("input_tokens") + cached + written,
            total("output_tokens"),
            cached if usage.get("cache_read_input_tokens") is not None else None,
            written=written,
            written_for_an_hour=sum(
                (part.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
                for part in parts
            ),
            reasoning=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
            tier="fast" if usage.get("speed") == "fast" else usage.get("service_tier"),
        )

    def fold(self, body: Json, event: Json) -> bool:
        blocks, kind = body.setdefault("content", []), event.get("type")
        start = event.get("message") or {}
        if kind == "message_start":
            body["model"] = start.get("model")
        elif kind == "content_block_start":
            blocks.append(event["content_block"])
        elif kind == "content_block_delta":
            for field in ("text", "partial_json"):
                extend(blocks[event["index"]], field, event["delta"])
        elif kind == "message_delta":
            body["stop_reason"] = event["delta"].get("stop_reason")
        # Each event's counts replace the earlier ones; they do not add to them.
        if usage := event.get("usage") or start.get("usage"):
            known = {name: count for name, count in usage.items() if count is not None}
            body["usage"] = body.get("usage", {}) | known
        return kind == "message_stop"

    def results(self, request: Json) -> Iterator[Message]:
        for message in request["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block.get("type") == "tool_result":
                    text, ok = text_of(block.get("content")), not block.get("is_error")
                    yield Message("tool", text, call_id=block["tool_use_id"], ok=ok)

    def set_effort(self, request: Json, level: str) -> None:
        if level == "none":
            request["thinking"] = {"type": "disabled"}
            return
        for part in (request, *turns_with("output_config", request)):
            merge(part, {"output_config": {"effort": level}})
