"""Which requests go on to the provider, and how: none may reach the web or evade the meter."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairtrial.readers import MAX_NESTING
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.wire import CHAT, MESSAGES, RESPONSES
from fairtrial.runner.models.wire.format import Json, WireFormat, merge

# These run work at the provider, or are how gateways add a search or pick another model.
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
# Agents tell their providers in headers which features they use. None of these picks an account.
_REQUEST_HEADERS = (
    *("anthropic-beta", "anthropic-version", "x-claude-code-", "x-app", "user-agent"),
    *("openai-beta", "x-openai-", "x-codex-", "originator", "session-id", "thread-id"),
)
_ANSWER_HEADERS = (
    *("content-type", "retry-after", "x-should-retry", "request-id", "x-request-id"),
    *("x-ratelimit-", "anthropic-ratelimit-", "x-codex-"),
)
_REPLY_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# However few tokens are left, a reply gets this much room beyond its thinking budget.
_SHORTEST_CAP = 8192


def request_headers(api: WireFormat, sent: Mapping[str, str]) -> dict[str, str]:
    required = {"anthropic-version": "2023-06-01"} if api is MESSAGES else {}
    return required | _chosen(sent, _REQUEST_HEADERS)


def answer_headers(received: Mapping[str, str]) -> dict[str, str]:
    return {"content-type": "application/json"} | _chosen(received, _ANSWER_HEADERS)


def _chosen(headers: Mapping[str, str], beginnings: tuple[str, ...]) -> dict[str, str]:
    return {
        name: value.strip()
        for name, value in headers.items()
        if name.startswith(beginnings) and (name + value).isascii() and (name + value).isprintable()
    }


def apply_settings(api: WireFormat, request: Json, spec: ModelSpec) -> None:
    """The variant's model and settings replace the agent's own."""
    request["model"], table = spec.id, spec.table
    # With this, the provider would let another model answer in the variant's name.
    request.pop("fallbacks", None)
    if table.effort:
        api.set_effort(request, table.effort)
    request |= table.model_dump(include={"temperature", "top_p"}, exclude_none=True)
    if table.max_reply:
        usual = "max_completion_tokens" if api is CHAT and spec.family == "GPT" else "max_tokens"
        given = [name for name in _REPLY_CAPS if name in request]
        for name in given or ["max_output_tokens" if api is RESPONSES else usual]:
            request[name] = table.max_reply
        if _thinking_budget(request) >= table.max_reply:
            request["thinking"]["budget_tokens"] = table.max_reply - 1
    merge(request, table.extra_body)


def cap_reply(request: Json, tokens_left: int) -> None:
    cap = max(tokens_left, _thinking_budget(request) + _SHORTEST_CAP)
    for name in _REPLY_CAPS:
        if isinstance(request.get(name), int):
            request[name] = min(request[name], cap)


def _thinking_budget(request: Json) -> int:
    """Anthropic refuses a request whose `max_tokens` is not above this."""
    thinking = request.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    return budget if isinstance(budget, int) else 0


def ask_for_usage(api: WireFormat, request: Json) -> bool:
    """A Chat stream reports usage only if asked. Returns whether the agent itself did not ask."""
    options = request.get("stream_options")
    options = options if isinstance(options, dict) else {}
    if api is not CHAT or not request.get("stream") or options.get("include_usage"):
        return False
    request["stream_options"] = options | {"include_usage": True}
    return True


def forbidden(api: WireFormat, request: Json) -> str | None:
    """The first thing in a request that the proxy refuses, in words."""
    for option in _OPTIONS:
        if request.get(option) not in (None, False, []):
            return f"the option `{option}`"
    if request.get("n") not in (None, 1):
        return "more than one reply to a call"
    return next(_forbidden_parts(api, request, 0), None)


def _forbidden_parts(api: WireFormat, value: Any, depth: int) -> Iterator[str]:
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


def _provider_tools(api: WireFormat, tools: Any) -> Iterator[str]:
    for tool in tools:
        kind = tool.get("type") or "custom"
        local = tool.get("execution") == "client" and kind == "tool_search"
        if not (local or kind.startswith(api.client_tools)):
            yield f"the provider-side tool `{kind}`"
        yield from _provider_tools(api, tool.get("tools") or ())
