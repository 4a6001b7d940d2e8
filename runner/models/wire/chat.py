"""OpenAI's Chat Completions, which most other servers speak too."""

from collections.abc import Iterator

from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import (
    Json,
    WireFormat,
    extend,
    openai_usage,
    text_of,
    tool_call,
)


class ChatFormat(WireFormat):
    path = "/chat/completions"
    client_tools = ("function", "custom")

    def message(self, body: Json) -> Message:
        choice = body["choices"][0]
        message = choice["message"]
        calls = tuple(
            tool_call(call.get("id"), function.get("name"), function.get("arguments", ""))
            for call in message.get("tool_calls") or ()
            for function in [call.get("custom") or call["function"]]
        )
        refusal = message.get("refusal")
        finish = "refusal" if refusal else text_of(choice.get("finish_reason"))
        return Message(
            "assistant", text_of(message.get("content") or refusal), calls, finish=finish
        )

    def usage(self, body: Json) -> Usage:
        return openai_usage(body, "prompt_tokens", "completion_tokens")

    def error(self, body: Json) -> object:
        """A gateway puts its upstream's error inside the choice."""
        return body.get("error") or (body.get("choices") or [{}])[0].get("error")

    def fold(self, body: Json, event: Json) -> bool:
        choice = body.setdefault("choices", [{"message": {"tool_calls": []}}])[0]
        for field in ("usage", "model", "service_tier"):
            body[field] = event.get(field) or body.get(field)
        for change in (event.get("choices") or ())[:1]:
            delta, message = change.get("delta") or {}, choice["message"]
            for field in ("content", "refusal", "reasoning", "reasoning_content"):
                extend(message, field, delta)
            for piece in delta.get("tool_calls") or ():
                _fold_call(message["tool_calls"], piece)
            for piece in delta.get("reasoning_details") or ():
                _fold_reasoning(message.setdefault("reasoning_details", []), piece)
            if delta.get("extra_content"):
                message["extra_content"] = delta["extra_content"]
            for field in ("finish_reason", "error"):
                choice[field] = change.get(field) or choice.get(field)
        return bool(choice.get("finish_reason"))

    def results(self, request: Json) -> Iterator[Message]:
        for message in request["messages"]:
            if message.get("role") == "tool":
                yield Message("tool", text_of(message["content"]), call_id=message["tool_call_id"])

    def set_effort(self, request: Json, level: str) -> None:
        if isinstance(request.get("reasoning"), dict):  # This is OpenRouter's form.
            request["reasoning"] = {"effort": level}
            request.pop("reasoning_effort", None)
        else:
            request["reasoning_effort"] = level


def _fold_call(calls: list[Json], piece: Json) -> None:
    """Some servers give no index, or index 0 for every call, so a new id or name starts one too."""
    index, function = piece.get("index"), piece.get("function") or {}
    call = next((call for call in reversed(calls) if call.get("index") == index), None)
    if call is None or (function.get("name") and piece.get("id", "") != call.get("id")):
        calls.append(call := piece | {"function": {"name": function.get("name")}})
    call["function"]["name"] = call["function"]["name"] or function.get("name")
    if piece.get("extra_content"):
        call["extra_content"] = piece["extra_content"]
    if isinstance(function.get("arguments"), dict):
        call["function"]["arguments"] = function["arguments"]
    else:
        extend(call["function"], "arguments", function)


def _fold_reasoning(details: list[Json], piece: Json) -> None:
    """Reasoning text comes in pieces, the last of which holds the signature."""
    last = details[-1] if details else {}
    same = all(last.get(field) == piece.get(field) for field in ("type", "index"))
    if not (details and same) or "data" in piece:
        details.append(dict(piece))
        return
    for field in ("text", "summary"):
        extend(last, field, piece)
    last |= {name: value for name, value in piece.items() if value and not last.get(name)}
