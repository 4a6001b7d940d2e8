"""Hands an SDK the history as `extra_body`, which it sends as it is.

Given as an argument, every turn would be checked and converted again on every call. That takes more
CPU than all the rest of the call, and the library has already put each turn in its final form.
"""

import base64
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel

_camel = cache(to_camel)


def skip_openai_checks(resource: Any, field: str) -> None:
    create = resource.create

    def with_history_in_body(**arguments: Any) -> Any:
        body = {field: arguments[field], **(arguments.get("extra_body") or {})}
        return create(**arguments | {field: [], "extra_body": body})

    resource.create = with_history_in_body


def skip_gemini_checks(models: Any) -> None:
    generate = models.generate_content_stream

    def with_history_in_body(model: str, contents: list[Any], config: dict[str, Any]) -> Any:
        body = {"extra_body": {"contents": _in_gemini_form(contents)}}
        options = {"http_options": (config.get("http_options") or {}) | body}
        return generate(model=model, contents=".", config=config | options)

    models.generate_content_stream = with_history_in_body


def _in_gemini_form(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_in_gemini_form, value))
    if isinstance(value, bytes):
        return base64.urlsafe_b64encode(value).decode()
    if not isinstance(value, dict):
        return value
    return {
        # A tool's arguments and result are not the API's own fields.
        _camel(name): item if name in ("args", "response") else _in_gemini_form(item)
        for name, item in value.items()
        if item is not None
    }
