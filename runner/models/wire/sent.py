"""The settings that a request really carries, whichever API it is in."""

from collections.abc import Iterator
from typing import Any

from fairtrial.runner.models.wire.format import Json, turns_with

# Each API's field, in lower case and without underscores, and the setting that it holds.
_SETTINGS = {
    "effort": "effort",
    "reasoningeffort": "effort",
    "maxreasoningeffort": "effort",
    "reasoningconfig": "effort",
    "thinkinglevel": "effort",
    "budgettokens": "thinking_budget",
    "thinkingbudget": "thinking_budget",
    "temperature": "temperature",
    "topp": "top_p",
    "topk": "top_k",
    "maxtokens": "max_reply",
    "maxcompletiontokens": "max_reply",
    "maxoutputtokens": "max_reply",
}
_DEPTH = 3


def sent_settings(request: Json) -> dict[str, str | float]:
    """An effort that a turn of the conversation sets overrides the request's own."""
    parts = [request, *turns_with("output_config", request), *turns_with("reasoning", request)]
    return {name: value for part in parts for name, value in _found(part, _DEPTH)}


def _found(fields: Json, depth: int) -> Iterator[tuple[str, Any]]:
    for field, value in fields.items():
        setting = _SETTINGS.get(field.lower().replace("_", ""))
        if field == "thinking" and isinstance(value, dict) and value.get("type") == "disabled":
            yield "effort", "none"
        elif isinstance(value, dict) and depth > 1:
            yield from _found(value, depth - 1)
        elif setting and isinstance(value, str) and value.isalnum():
            yield setting, value[:20].lower()
        elif setting and type(value) in (int, float) and abs(value) < 1e9:
            yield setting, value
