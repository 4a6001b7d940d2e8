"""What the readers of all APIs have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from fairtrial.readers import MAX_NESTING, nests_deeper
from fairtrial.runner.models.conversation import Call, Message
from fairtrial.runner.models.usage import Usage

Json = dict[str, Any]

# What reading JSON of another shape than expected can raise.
MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class WireFormat(ABC):
    path: str
    # Tools that the caller runs itself. Any other kind could reach the web for it.
    client_tools: tuple[str, ...]

    @abstractmethod
    def message(self, body: Json) -> Message:
        """The reply, with its finish reason in the provider's own word."""

    @abstractmethod
    def usage(self, body: Json) -> Usage: ...

    @abstractmethod
    def fold(self, body: Json, event: Json) -> bool:
        """Adds a streamed event to the body that it is part of. Returns whether that is whole."""

    @abstractmethod
    def results(self, request: Json) -> Iterator[Message]:
        """The results of tool calls that a request carries."""

    @abstractmethod
    def set_effort(self, request: Json, level: str) -> None:
        """Makes a request ask for this reasoning effort, whatever it asked for before."""

    def error(self, body: Json) -> object:
        """The error that a body holds, if any."""
        return body.get("error")


def text_of(content: Any) -> str:
    """The text of a string or of a list of content parts, without any lone surrogate."""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    return str(content or "").encode(errors="replace").decode()


def tool_call(call_id: Any, name: Any, arguments: Any) -> Call:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        parsed = json.loads(text_of(json.dumps(parsed, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError):
        parsed = None
    # Arguments go into the trace, some levels down, and the trace must stay readable.
    sound = isinstance(parsed, dict) and not nests_deeper(parsed, MAX_NESTING // 2)
    return Call(text_of(call_id), text_of(name), parsed if sound else None)


def extend(whole: Json, field: str, delta: Json) -> None:
    """Appends a delta's text to the same field of what has come so far."""
    if piece := delta.get(field):
        # The text is popped first, so that Python extends it in place and does not copy it.
        text = whole.pop(field, None) or ""
        text += piece if isinstance(piece, str) else text_of(piece)
        whole[field] = text


def merge(into: Json, more: Json) -> None:
    """Adds fields to a request. Objects are merged, and other values replaced."""
    for name, value in more.items():
        if isinstance(value, dict) and isinstance(into.get(name), dict):
            into[name] = dict(into[name])
            merge(into[name], value)
        else:
            into[name] = value


def turns_with(field: str, request: Json) -> list[Json]:
    """The turns of a conversation that set an effort of their own, in this field."""
    turns = request.get("messages") or request.get("input")
    return [
        turn
        for turn in (turns if isinstance(turns, list) else ())
        if isinstance(turn, dict) and isinstance(turn.get(field), dict) and "effort" in turn[field]
    ]


def openai_usage(body: Json, prompt_field: str, completion_field: str) -> Usage:
    usage = body["usage"]
    prompt, completion = usage[prompt_field], usage[completion_field]
    read = usage.get(f"{prompt_field}_details") or {}
    reasoning = (usage.get(f"{completion_field}_details") or {}).get("reasoning_tokens")
    # xAI and Gemini count reasoning beside the completion, which shows only in the total.
    apart = (usage.get("total_tokens") or 0) - prompt - completion
    if apart > 0:
        completion, reasoning = completion + apart, reasoning or apart
    elif reasoning and reasoning > completion:
        completion += reasoning
    # DeepSeek and Kimi have fields of their own for the cache.
    cached = (
        read.get("cached_tokens"),
        usage.get("prompt_cache_hit_tokens"),
        usage.get("cached_tokens"),
    )
    return Usage(
        prompt,
        completion,
        next((count for count in cached if count is not None), None),
        written=read.get("cache_write_tokens") or 0,
        reasoning=reasoning,
        tier=body.get("service_tier"),
        billed=_billed(usage),
    )


def _billed(usage: Json) -> float | None:
    """The dollars that xAI and OpenRouter say they charged."""
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
        return ticks / 1e10
    if not isinstance(cost := usage.get("cost"), (int, float)):
        return None
    # With the user's own key, OpenRouter's figure is only its fee.
    upstream = usage.get("is_byok") and usage["cost_details"]["upstream_inference_cost"]
    return float(cost + (upstream or 0))
