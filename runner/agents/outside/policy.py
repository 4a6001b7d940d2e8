"""Which requests go on to the provider, and how: none may reach the web or evade the meter."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairtrial.readers import MAX_NESTING
from fairtrial.runner.models.apis import CHAT, MESSAGES, Api, Json

# With those by which gateways add a search or pick another model.
_OPTIONS = (
    "background",
    "container",
    "data_sources",
    "enable_search",
    "mcp_servers",
    "models",
    "plugins",
    "prompt",
    "search_parameters",
    "web_search_options",
)
_LINKS = ("url", "image_url", "file_url", "file_data", "file_id")
_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")


def passed_headers(api: Api, sent: Mapping[str, str]) -> dict[str, str]:
    required = {"anthropic-version": "2023-06-01"} if api is MESSAGES else {}
    return required | {
        name: value
        for name, value in sent.items()
        if name in _HEADERS and value.isascii() and value.isprintable()
    }


def cap_reply(request: Json, tokens: int) -> None:
    for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if isinstance(request.get(name), int):
            request[name] = min(request[name], tokens)


def ask_for_usage(api: Api, request: Json) -> bool:
    """A Chat stream reports usage only if asked. Returns whether the agent itself did not ask."""
    options = request.get("stream_options")
    options = options if isinstance(options, dict) else {}
    if api is not CHAT or not request.get("stream") or options.get("include_usage"):
        return False
    request["stream_options"] = options | {"include_usage": True}
    return True


def forbidden(api: Api, request: Json) -> str | None:
    """The first thing in a request that the proxy refuses, in words."""
    for option in _OPTIONS:
        if request.get(option) not in (None, False, []):
            return f"the option `{option}`"
    if request.get("n") not in (None, 1):
        return "more than one reply to a call"
    return next(_forbidden_parts(api, request, 0), None)


def _forbidden_parts(api: Api, value: Any, depth: int) -> Iterator[str]:
    if depth > MAX_NESTING:
        yield f"nesting deeper than {MAX_NESTING}"
    elif isinstance(value, list):
        for item in value:
            yield from _forbidden_parts(api, item, depth + 1)
    elif isinstance(value, dict):
        for key, item in value.items():
            # A past call's arguments are the model's own words, which the provider does not act on.
            if depth and key == "input" and value.get("type") == "tool_use":
                continue
            if key == "tools":
                yield from _provider_tools(api, item or ())
            elif not isinstance(item, str):
                yield from _forbidden_parts(api, item, depth + 1)
            elif key in _LINKS and "://" in item[:40] and not item.startswith("data:"):
                yield "a link for the provider to fetch"


def _provider_tools(api: Api, tools: Any) -> Iterator[str]:
    for tool in tools:
        kind = tool.get("type") or "custom"
        local = tool.get("execution") == "client" and kind == "tool_search"
        if not (local or kind.startswith(api.client_tools)):
            yield f"the provider-side tool `{kind}`"
        yield from _provider_tools(api, tool.get("tools") or ())
