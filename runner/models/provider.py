"""The worker's line to a model server. The only place that holds the real key."""

import email.utils
import importlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from fairtrial.errors import InfrastructureError
from fairtrial.runner.models.apis import MISSHAPEN, Api, Json
from fairtrial.runner.models.budget import Usage
from fairtrial.runner.models.clients import MAX_ERROR_BYTES, lent_client
from fairtrial.runner.models.conversation import CHARACTERS_PER_TOKEN, Message
from fairtrial.runner.models.meter import Fault, Meter
from fairtrial.runner.models.spec import ModelSpec

Answer = TypeVar("Answer")

MAX_REPLY_BYTES = 8 * 2**20
# A streamed token takes some 200 bytes.
MAX_STREAM_BYTES = 64 * 2**20
PROBE_SECONDS = 30.0
CONNECT_SECONDS = 10.0

# Anything shorter is a placeholder, and masking it would mangle ordinary words.
_SHORTEST_SECRET = 12
_REPLY_CAP = re.compile(r"max_(completion_)?tokens|in the completion|output tokens")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


@dataclass(frozen=True)
class Reply:
    """A whole reply, streamed or not."""

    body: Json
    message: Message


class Provider:
    def __init__(self, spec: ModelSpec, meter: Meter) -> None:
        if spec.lacks_key:
            raise InfrastructureError(f"{spec.key_variable} is not set on this worker")
        self.spec, self.meter = spec, meter
        self._key = os.environ.get(spec.key_variable, "").strip() or "none"
        if not (self._key.isascii() and self._key.isprintable()):
            raise InfrastructureError(f"{spec.key_variable} holds a character that no key has")
        self._sdk = importlib.import_module(spec.provider)

    def request(
        self,
        api: Api,
        request: Json,
        read: Callable[[httpx2.Response], Answer],
        *,
        control: tuple[Api, Json],
        headers: Mapping[str, str] = {},
    ) -> Answer:
        """Raises Fault if the request itself is to blame, and InfrastructureError if not.

        A status alone cannot say which: servers answer 400 to an unpaid account, and 500 to a
        reply that they cannot parse. So `control`, a request that is not the agent's, decides.
        """
        body = self._encoded(request)

        def attempt(seconds: float) -> Answer:
            with self._posted(api, body, headers, seconds) as response:
                return read(response)

        try:
            return self.meter.call(attempt, len(body) // CHARACTERS_PER_TOKEN)
        except Fault as fault:
            # On a first call, a context too small for the reply that we ask for is a wrong setting.
            if fault.too_long and (self.meter.budget.usages or not _REPLY_CAP.search(fault.body)):
                raise
            if (fault.transient and fault.status != 500) or not self.answers(*control):
                raise self.outage(fault) from None
            if not fault.transient:
                raise
        try:  # After a run of 500s the server may just have come back.
            return attempt(max(PROBE_SECONDS, self.meter.budget.seconds_left))
        except Fault as fault:
            if fault.transient and fault.status != 500:
                raise self.outage(fault) from None
            raise

    def outage(self, fault: Fault) -> InfrastructureError:
        hint = f" (check {self.spec.key_variable})" if fault.status in (401, 403) else ""
        return InfrastructureError(f"{self.spec.name}: {fault}{hint}")

    def answers(self, api: Api, request: Json) -> bool:
        """Whether the server serves this request. The run pays for it, not the session."""
        budget = self.meter.budget
        budget.account.admit()
        seconds = min(PROBE_SECONDS, budget.timeout)
        try:
            with self._posted(api, self._encoded(request), {}, seconds) as response:
                content = b"".join(self.chunks(response, MAX_REPLY_BYTES, seconds))
                reply = self.parsed(api, content)
        except Fault:
            return False
        budget.account.charge(budget.session, self.usage(api, reply.body) or Usage(None, None))
        return True

    def whole(self, api: Api, response: httpx2.Response) -> tuple[bytes, Reply]:
        """Read and charge a reply that is not streamed."""
        chunks = self.chunks(response, MAX_REPLY_BYTES, self.meter.budget.seconds_left)
        content = self.masked(b"".join(chunks))
        reply = self.parsed(api, content)
        self.charge(api, reply, response)
        return content, reply

    def chunks(self, response: httpx2.Response, limit: int, seconds: float) -> Iterator[bytes]:
        deadline = time.monotonic() + seconds
        size = 0
        try:
            for chunk in response.iter_bytes():
                if (size := size + len(chunk)) > limit:
                    raise Fault(422, f"the reply is over {limit // 2**20} MiB")
                yield chunk
                if time.monotonic() > deadline:
                    raise Fault(0, "the reply did not end in time")
        except (httpx2.HTTPError, self._sdk.APIError) as error:
            raise Fault(0, f"the reply was cut off ({type(error).__name__})") from None

    def parsed(self, api: Api, content: bytes) -> Reply:
        try:
            body = json.loads(content)
            if body.get("error"):
                raise Fault.reported(body["error"])
            return Reply(body, api.message(body))
        except MISSHAPEN:
            raise Fault(502, f"what came from {api.path} is not a model's reply") from None

    def usage(self, api: Api, body: Json) -> Usage | None:
        with suppress(*MISSHAPEN):
            counts = api.counts(body["usage"])
            if all(type(count) is int and count >= 0 for count in counts if count is not None):
                return self.spec.usage(*counts)
        return None

    def charge(self, api: Api, reply: Reply, response: httpx2.Response) -> None:
        characters = len(response.request.content) + len(reply.message.text)
        usage, estimate = self.usage(api, reply.body), characters // CHARACTERS_PER_TOKEN
        self.meter.charge(usage, estimate)
        if usage is None:
            # The row's cost stays unknown, but the call must still count toward --max-cost.
            budget, cost = self.meter.budget, self.spec.usage(estimate, 0, None).cost
            budget.account.charge(budget.session, Usage(None, None, cost=cost))

    def masked(self, data: bytes) -> bytes:
        """Servers quote the key, above all when they turn it down."""
        if len(self._key) < _SHORTEST_SECRET:
            return data
        return data.replace(self._key.encode(), b"[key]")

    def _encoded(self, request: Json) -> bytes:
        return json.dumps(request | {"model": self.spec.id}, separators=(",", ":")).encode()

    @contextmanager
    def _posted(
        self, api: Api, body: bytes, headers: Mapping[str, str], seconds: float
    ) -> Iterator[httpx2.Response]:
        with (
            lent_client(self.spec, self._key) as client,
            closing(self._post(client, api, body, headers, seconds)) as response,
        ):
            yield response

    def _post(
        self, client: Any, api: Api, body: bytes, headers: Mapping[str, str], seconds: float
    ) -> httpx2.Response:
        path = "/v1" + api.path if self.spec.provider == "anthropic" else api.path
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        options = {"headers": headers, "timeout": timeout, "follow_redirects": False}
        try:
            response: httpx2.Response = client.post(
                path, cast_to=httpx2.Response, content=body, options=options, stream=True
            )
        except self._sdk.APIStatusError as error:
            failed = error.response
            text = self.masked(failed.content)[:MAX_ERROR_BYTES].decode(errors="replace")
            raise Fault(failed.status_code, text, _retry_after(failed.headers)) from None
        except self._sdk.APITimeoutError:
            raise Fault(0, f"no answer in {seconds:.0f} s") from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError) as error:
            cause = self.masked(str(error.__cause__ or error).encode()).decode()
            raise Fault(0, f"no connection: {cause}") from None
        return response
