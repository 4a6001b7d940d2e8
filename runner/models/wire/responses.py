"""OpenAI's Responses API."""

from collections.abc import Iterator

from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import (
    Json,
    WireFormat,
    merge,
    openai_usage,
    text_of,
    tool_call,
    turns_with,
)


class ResponsesFormat(WireFormat):
    path = "/responses"
    client_tools = ("function", "custom", "local_shell", "apply_patch", "namespace")

    def message(self, body: Json) -> Message:
        texts, calls = [], []
        finish = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
        for item in body["output"]:
            kind = item["type"]
            if kind == "message":
                refusals = [part["refusal"] for part in item["content"] if "refusal" in part]
                texts.append(text_of(item["content"]) + text_of("".join(refusals)))
                finish = "refusal" if refusals else finish
            elif "call_id" in item:
                arguments = item.get("arguments", item.get("action", {"input": item.get("input")}))
                calls.append(tool_call(item["call_id"], item.get("name", kind), arguments))
        return Message("assistant", "\n".join(texts), tuple(calls), finish=text_of(finish))

    def usage(self, body: Json) -> Usage:
        return openai_usage(body, "input_tokens", "output_tokens")

    def fold(self, body: Json, event: Json) -> bool:
        output = body.setdefault("output", [])
        if event.get("type") == "response.output_item.done":
            output.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            body["status"] = event["type"].removeprefix("response.")
            body |= event["response"] | {"output": event["response"].get("output") or output}
            return True
        return False

    def results(self, request: Json) -> Iterator[Message]:
        for item in request["input"]:
            if isinstance(item, dict) and "call_id" in item and "output" in item:
                yield Message("tool", text_of(item["output"]), call_id=item["call_id"])

    def set_effort(self, request: Json, level: str) -> None:
        for part in (request, *turns_with("reasoning", request)):
            merge(part, {"reasoning": {"effort": level}})
