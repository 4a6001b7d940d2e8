"""The three model APIs, as far as fairtrial must read them: replies, usage and tool results.

Bodies are plain JSON. The SDKs' typed requests and replies cost more CPU than all else in a step.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from fairtrial.readers import MAX_NESTING, nests_deeper
from fairtrial.runner.models.conversation import Call, Message

Json = dict[str, Any]

# What reading JSON of another shape than expected can raise.
MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Counts(NamedTuple):
    """`prompt` includes the tokens that were read from the cache or written to it."""

    prompt: int
    completion: int
    cached: int | None
    written: int


def text_of(content: Any) -> str:
    """The text of a string or of a list of content parts, without any lone surrogate."""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    return str(content or "").encode(errors="replace").decode()


def _call(call_id: Any, name: Any, arguments: Any) -> Call:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        parsed = json.loads(text_of(json.dumps(parsed, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError):
        parsed = None
    # They go into the trace, some levels down, and the trace must stay readable.
    sound = isinstance(parsed, dict) and not nests_deeper(parsed, MAX_NESTING // 2)
    return Call(text_of(call_id), text_of(name), parsed if sound else None)


def _extend(whole: Json, field: str, delta: Json) -> None:
    # Popped first, so that Python extends the string in place rather than copying it.
    text = whole.pop(field, "")
    text += text_of(delta.get(field))
    whole[field] = text


def _openai_counts(usage: Json, prompt: str, completion: str) -> Counts:
    details = usage.get(f"{prompt}_details") or {}
    written = details.get("cache_write_tokens") or 0
    return Counts(usage[prompt], usage[completion], details.get("cached_tokens"), written)


class Api(ABC):
    path: str
    # Tools that the caller runs itself. Any other kind could reach the web for it.
    client_tools: tuple[str, ...]

    @abstractmethod
    def message(self, body: Json) -> Message: ...

    @abstractmethod
    def counts(self, usage: Json) -> Counts: ...

    @abstractmethod
    def fold(self, body: Json, event: Json) -> bool:
        """Add a streamed event to the body that it is part of. Returns whether that is whole."""

    @abstractmethod
    def results(self, request: Json) -> Iterator[Message]:
        """The results of tool calls that a request carries."""

    @abstractmethod
    def smallest_request(self) -> Json: ...


class Chat(Api):
    path = "/chat/completions"
    client_tools = ("function", "custom")

    def message(self, body: Json) -> Message:
        message = body["choices"][0]["message"]
        calls = tuple(
            _call(call.get("id"), function.get("name"), function.get("arguments", ""))
            for call in message.get("tool_calls") or ()
            for function in [call.get("custom") or call["function"]]
        )
        return Message("assistant", text_of(message.get("content")), calls)

    def counts(self, usage: Json) -> Counts:
        return _openai_counts(usage, "prompt_tokens", "completion_tokens")

    def fold(self, body: Json, event: Json) -> bool:
        choice = body.setdefault("choices", [{"message": {"tool_calls": []}}])[0]
        body["usage"] = event.get("usage") or body.get("usage")
        for change in (event.get("choices") or ())[:1]:
            delta, calls = change.get("delta") or {}, choice["message"]["tool_calls"]
            _extend(choice["message"], "content", delta)
            for piece in delta.get("tool_calls") or ():
                index = piece.get("index", len(calls))
                if index == len(calls):
                    calls.append({"id": piece.get("id"), "function": {}})
                for field in ("name", "arguments"):
                    _extend(calls[index]["function"], field, piece.get("function") or {})
            choice["finish_reason"] = change.get("finish_reason") or choice.get("finish_reason")
        return bool(choice.get("finish_reason"))

    def results(self, request: Json) -> Iterator[Message]:
        for message in request["messages"]:
            if message.get("role") == "tool":
                yield Message("tool", text_of(message["content"]), call_id=message["tool_call_id"])

    def smallest_request(self) -> Json:
        return {"messages": [{"role": "user", "content": "Say ok."}], "max_completion_tokens": 64}


class Responses(Api):
    path = "/responses"
    client_tools = ("function", "custom", "local_shell", "apply_patch", "namespace")

    def message(self, body: Json) -> Message:
        texts, calls = [], []
        for item in body["output"]:
            kind = item["type"]
            if kind == "message":
                texts.append(text_of(item["content"]))
            elif "call_id" in item:
                arguments = item.get("arguments", item.get("action", {"input": item.get("input")}))
                calls.append(_call(item["call_id"], item.get("name", kind), arguments))
        return Message("assistant", "\n".join(texts), tuple(calls))

    def counts(self, usage: Json) -> Counts:
        return _openai_counts(usage, "input_tokens", "output_tokens")

    def fold(self, body: Json, event: Json) -> bool:
        output = body.setdefault("output", [])
        if event.get("type") == "response.output_item.done":
            output.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            body |= event["response"] | {"output": event["response"].get("output") or output}
            return True
        return False

    def results(self, request: Json) -> Iterator[Message]:
        for item in request["input"]:
            if isinstance(item, dict) and "call_id" in item and "output" in item:
                yield Message("tool", text_of(item["output"]), call_id=item["call_id"])

    def smallest_request(self) -> Json:
        return {"input": "Say ok.", "max_output_tokens": 64}


class Messages(Api):
    path = "/messages"
    client_tools = ("custom", "bash_20", "text_editor_20", "memory_20")

    def message(self, body: Json) -> Message:
        blocks = body["content"]
        calls = tuple(
            _call(block["id"], block["name"], block.get("partial_json") or block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        )
        return Message("assistant", text_of(blocks), calls)

    def counts(self, usage: Json) -> Counts:
        cached = usage.get("cache_read_input_tokens")
        written = usage.get("cache_creation_input_tokens") or 0
        prompt = usage["input_tokens"] + (cached or 0) + written
        return Counts(prompt, usage["output_tokens"], cached, written)

    def fold(self, body: Json, event: Json) -> bool:
        blocks = body.setdefault("content", [])
        if event.get("type") == "content_block_start":
            blocks.append(event["content_block"])
        elif event.get("type") == "content_block_delta":
            block = blocks[event["index"]]
            for field in ("text", "partial_json"):
                _extend(block, field, event["delta"])
        # Each event's counts replace the earlier ones; they do not add to them.
        usage = event.get("usage") or event.get("message", {}).get("usage") or {}
        body["usage"] = body.get("usage", {}) | {k: v for k, v in usage.items() if v is not None}
        return event.get("type") == "message_stop"

    def results(self, request: Json) -> Iterator[Message]:
        for message in request["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block.get("type") == "tool_result":
                    text, ok = text_of(block.get("content")), not block.get("is_error")
                    yield Message("tool", text, call_id=block["tool_use_id"], ok=ok)

    def smallest_request(self) -> Json:
        return {"messages": [{"role": "user", "content": "Say ok."}], "max_tokens": 16}


CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()
