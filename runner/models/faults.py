"""A model call that brought no reply, and what kind of fault that was."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from typing import Any

from fairtrial.errors import InfrastructureError


class FaultKind(StrEnum):
    # The same request may be served later.
    TRANSIENT = "transient"
    # No request will be served until the user acts: a wrong key or model, or no credit.
    FATAL = "fatal"
    # The server turned this request down, for a reason that is not known to be the agent's.
    REJECTED = "rejected"
    # The last two are the agent's own, and are also the session's `stop`.
    CONTEXT = "context"
    REFUSAL = "refusal"


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_TOO_LONG = _any_of(
    r"context.(length|window|size|limit)",  # OpenAI, llama.cpp, DeepSeek, Mistral
    r"(prompt|input) (is )?too long",  # Anthropic, Bedrock, z.ai
    r"request_too_large",  # Anthropic
    r"maximum (model|prompt) length",  # vLLM, xAI
    r"exceeds the maximum number of tokens",  # Gemini
    r"input tokens exceed|too many input tokens",  # Bedrock
    r"exceeded model token limit",  # Kimi
    r"reduce the length of the messages",  # Groq
    r"prompt exceeds max length",  # z.ai
    r"range of input length",  # Alibaba
)
# One request is larger than the account's rate limit, so no wait will let it through.
_OVER_THE_RATE_LIMIT = _any_of(r"request too large.*(tokens per|\bTP[MD]\b)")
_NO_CREDIT = _any_of(
    r"insufficient.(quota|balance|credits)",
    r"credit.balance",
    r"(billing_hard|spend|usage)_limit",
    r"exceeded_current_quota",
)
_WRONG_SETUP = _any_of(r"api.key.(not valid|invalid)", r"model_not_found", r"version_too_old")
_POLICY = _any_of(
    r"content.(filter|policy|management policy)",
    r"violat\w+ our usage polic",
    r"(cyber|bio)_policy",
    r"flagged (by|for|as)|flagged_input",
    r"content exists risk|data_inspection_failed",
)
_WAIT = re.compile(
    r'(?:try again in|retry in|retry after|"retry_?delay": ?")'
    r"\s*(?:(\d+)m(?!s))?(?:(\d+(?:\.\d+)?) ?(ms|s))?",
    re.IGNORECASE,
)
# The HTTP status that each error inside a stream stands for.
_STATUSES = {
    429: _any_of(r"rate.limit|too_many_requests|slow_down"),
    401: _any_of(r"authentication_error|permission_error|invalid_api_key"),
    400: _any_of(r"invalid_|context_length|_policy|content_filter"),
}
_HINTS = {
    "use /v1/responses": 'set api = "responses" in its [models] table',
    "version_too_old": "set a newer `version` in the agent's table",
}


class Fault(InfrastructureError):
    """Status 0 stands for a connection that was refused, cut or silent."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(f"HTTP {status}: {body[:500]}" if status else body[:500])
        self.status, self.body, self.headers = status, body, dict(headers or {})
        # Once an outside agent has seen part of the answer, only that agent can try again.
        self.delivered = False
        self.connected = True
        # It keeps meeting this request, although the server answers a trivial one.
        self.isolated = False

    @classmethod
    def unreachable(cls, cause: str) -> "Fault":
        fault = cls(0, f"no connection: {cause}")
        fault.connected = False
        return fault

    @classmethod
    def reported(cls, error: object) -> "Fault":
        """An error that came inside an HTTP 200."""
        body = json.dumps({"error": error})
        code = error.get("code") if isinstance(error, dict) else None
        if re.fullmatch(r"[45]\d\d", str(code)):
            return cls(int(str(code)), body)
        known = (status for status, words in _STATUSES.items() if words.search(body))
        return cls(next(known, 502), body)

    def at(self, model: str, key_variable: str) -> "Fault":
        """Adds the model's name to the message, and what the user can do, where that is known."""
        hints = [hint for words, hint in _HINTS.items() if words in self.body]
        hints += [f"check {key_variable}"] * (self.status in (401, 403))
        self.args = (f"{model}: {self}" + "".join(f" ({hint})" for hint in hints),)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Fault, (self.status, self.body, self.headers), {"args": self.args}

    @cached_property
    def kind(self) -> FaultKind:
        status, body = self.status, self.body
        if status == 0:
            return FaultKind.TRANSIENT
        if _OVER_THE_RATE_LIMIT.search(body):
            return FaultKind.REJECTED
        # OpenRouter answers 402 while other calls hold the credit, and says when to come back.
        if status == 402 and self.retry_after is not None:
            return FaultKind.TRANSIENT
        if status in (401, 402) or _NO_CREDIT.search(body) or _WRONG_SETUP.search(body):
            return FaultKind.FATAL
        if status != 429 and _TOO_LONG.search(body):
            return FaultKind.CONTEXT
        if status in (408, 409, 424, 425, 429) or status >= 500:
            return FaultKind.TRANSIENT
        if _POLICY.search(body):
            return FaultKind.REFUSAL
        return FaultKind.FATAL if status in (403, 404) else FaultKind.REJECTED

    @property
    def transient(self) -> bool:
        return self.kind is FaultKind.TRANSIENT

    @property
    def fatal(self) -> bool:
        return self.kind is FaultKind.FATAL

    @property
    def needs_the_user(self) -> bool:
        """A bare 404 can be about one request, such as one for an API that the server lacks."""
        about_the_model = self.status != 404 or bool(_WRONG_SETUP.search(self.body))
        return self.fatal and about_the_model and not self.isolated

    @property
    def summary(self) -> str:
        return " ".join(str(self).split())[:200]

    @property
    def agents_own(self) -> bool:
        return self.kind in (FaultKind.CONTEXT, FaultKind.REFUSAL)

    @cached_property
    def retry_after(self) -> float | None:
        """The seconds that the server asks for, in a header or else in the body."""
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                return max(0.0, float(self.headers[name]) * unit)
        if date := email.utils.parsedate_tz(self.headers.get("retry-after")):
            return max(0.0, email.utils.mktime_tz(date) - time.time())
        for minutes, number, unit in _WAIT.findall(self.body):
            if minutes or number:
                return 60 * float(minutes or 0) + float(number or 0) / (1000 if unit == "ms" else 1)
        return None
