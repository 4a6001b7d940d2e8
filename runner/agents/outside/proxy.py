"""The metering proxy: an outside agent's only way to a model."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import httpx2

from fairtrial.errors import FairtrialError
from fairtrial.runner.agents.outside import policy
from fairtrial.runner.agents.outside.events import event_batches, event_data, fold
from fairtrial.runner.agents.outside.health import Health
from fairtrial.runner.agents.outside.relay import Exchange, Relay
from fairtrial.runner.agents.outside.transcript import Transcript
from fairtrial.runner.models.apis import CHAT, MESSAGES, MISSHAPEN, RESPONSES, Api, Json
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Halt, Message
from fairtrial.runner.models.meter import INJECTED_WAIT, Fault, Meter
from fairtrial.runner.models.provider import MAX_STREAM_BYTES, Provider, Reply
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.trace import Trace

DUMMY_KEY = "sk-fairtrial-sandbox"
# How long a call that the agent left behind is given to end, so that its tokens are counted:
# while it is silent, and while it is still streaming.
LINGER_SECONDS = 3.0
STREAM_LINGER_SECONDS = 60.0

_APIS = {f"/v1{api.path}": api for api in (CHAT, RESPONSES, MESSAGES)}
_FINAL = {"x-should-retry": "false"}


def _error(message: str, kind: str = "invalid_request_error") -> bytes:
    """An error that the clients of all three APIs can read."""
    error = {"type": kind, "message": f"fairtrial: {message}"}
    return json.dumps({"type": "error", "error": error}).encode()


class Proxy:
    """On leaving, raises any fault of the provider that the agent did not get over."""

    def __init__(
        self, spec: ModelSpec, budget: Budget, trace: Trace, chaos: Callable[[], bool] | None
    ) -> None:
        self._provider = Provider(spec, Meter(budget))
        self._budget, self._trace, self._chaos = budget, trace, chaos
        self._transcript = Transcript(budget, trace)
        self._relay: Relay | None = None
        self._health = Health(self._provider)
        self.stop_reason: str | None = None

    @property
    def stopped(self) -> bool:
        return bool(self._health.fatal or self.stop_reason)

    def serve(self, sandbox: Sandbox, python: str) -> dict[str, str]:
        """Start the relay. Returns the variables by which an agent finds it."""
        self._relay = Relay(sandbox, python, self._handle)
        address, spec = f"http://127.0.0.1:{self._relay.port}", self._provider.spec
        return {
            "OPENAI_BASE_URL": f"{address}/v1",
            "OPENAI_API_BASE": f"{address}/v1",
            "OPENAI_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": address,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "FAIRTRIAL_PROVIDER": spec.provider,
            "FAIRTRIAL_MODEL": spec.id,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._relay is None:
            return
        left = self._relay.unfinished(LINGER_SECONDS, STREAM_LINGER_SECONDS)
        self._relay.close()
        self._transcript.close()
        for _ in left:
            self._provider.meter.charge(None, 0)
        self._health.raise_any_fault(left)

    def _handle(self, exchange: Exchange) -> None:
        path = "/v1" + exchange.head.path.partition("?")[0].rstrip("/").removeprefix("/v1")
        if (exchange.head.method, path) == ("GET", "/v1/models"):
            listed = [{"id": self._provider.spec.id, "object": "model"}]
            exchange.answer(200, json.dumps({"object": "list", "data": listed}).encode())
        elif exchange.head.method != "POST" or path not in _APIS:
            exchange.answer(404, _error(f"only POST to {', '.join(_APIS)} is served"), _FINAL)
        elif self.stopped:
            exchange.answer(402, _error("the session is over"), _FINAL)
        elif request := self._admissible(_APIS[path], exchange):
            self._call(_APIS[path], request, exchange)

    def _admissible(self, api: Api, exchange: Exchange) -> Json | None:
        """The request, unless it has been answered with a refusal."""
        try:
            request: Json = json.loads(exchange.body)
            refused = policy.forbidden(api, request) if request else "an empty request"
        except MISSHAPEN:
            refused = "a body that is not this API's JSON"
        if refused:
            self._trace.record("guard", name="proxy", text=f"Refused {refused}.")
            exchange.answer(400, _error(f"refused {refused}"), _FINAL)
            return None
        if self._chaos and self._chaos():
            wait = {"retry-after": "1", "retry-after-ms": f"{INJECTED_WAIT * 1000:.0f}"}
            exchange.answer(429, _error("rate limited", "rate_limit_error"), wait)
            return None
        with suppress(*MISSHAPEN):
            self._transcript.add_results(api.results(request))
        return request

    def _call(self, api: Api, request: Json, exchange: Exchange) -> None:
        budget, health = self._budget, self._health
        health.called = True
        headers = policy.passed_headers(api, exchange.head.headers)
        if budget.max_tokens is not None:
            left = budget.max_tokens - budget.tokens
            policy.cap_reply(request, max(left, self._provider.spec.entry.max_reply))
        hide_usage = policy.ask_for_usage(api, request)

        def forward(response: httpx2.Response) -> None:
            if "text/event-stream" in response.headers.get("content-type", ""):
                self._forward_stream(api, response, exchange, hide_usage)
            else:
                content, reply = self._provider.whole(api, response)
                self._answered(api, reply)
                exchange.answer(200, content)

        try:
            self._provider.request(api, request, forward, control=health.control, headers=headers)
        except Fault as fault:
            if fault.status in (404, 405):
                health.unserved = fault
            self._trace.record("guard", name="provider", text=str(fault))
            exchange.answer(fault.status, fault.body.encode(), _FINAL)
        except Halt as halt:
            self.stop_reason = halt.stop
            self._stop(exchange, f"the session is out of {halt.stop}")
        except FairtrialError as error:
            health.fatal = error
            self._stop(exchange, "the model cannot be reached")

    def _stop(self, exchange: Exchange, why: str) -> None:
        exchange.answer(402, _error(why), _FINAL)
        if self._relay:
            self._relay.stop_agent()

    def _answered(self, api: Api, reply: Reply) -> None:
        self._health.proven, self._health.cut = api, None
        usage = self._provider.usage(api, reply.body)
        self._transcript.add_reply(reply.message, usage.tokens if usage else 0)

    def _forward_stream(
        self, api: Api, response: httpx2.Response, exchange: Exchange, hide_usage: bool
    ) -> None:
        """A fault is raised, and so retried, only while the agent has seen none of the stream."""
        provider = self._provider
        body: Json = {}
        # The closing events wait until the call is on record, since the agent acts on them at once.
        whole, held = False, bytearray()
        try:
            seconds = self._budget.seconds_left + STREAM_LINGER_SECONDS
            for events in event_batches(provider.chunks(response, MAX_STREAM_BYTES, seconds)):
                for raw in map(provider.masked, events):
                    event = event_data(raw)
                    whole |= fold(api, body, event)
                    if not (hide_usage and event.get("usage") and not event.get("choices")):
                        held += raw
                if not whole:
                    _pass_on(exchange, held)
            if not whole:
                raise Fault(0, "the stream was cut off")
            reply = provider.parsed(api, provider.masked(json.dumps(body).encode()))
        except Fault as fault:
            if not exchange.begun:
                raise
            self._trace.record("guard", name="provider", text=str(fault))
            provider.charge(api, Reply(body, Message("assistant", "")), response)
            stalled = time.monotonic() - exchange.last_heard > self._budget.timeout / 2
            if fault.transient and (self._budget.seconds_left > 0 or stalled):
                self._health.cut = fault
            exchange.end(cut=True)
            return
        provider.charge(api, reply, response)
        self._answered(api, reply)
        _pass_on(exchange, held)
        exchange.end()


def _pass_on(exchange: Exchange, held: bytearray) -> None:
    if not exchange.begun:
        exchange.begin(200, {"content-type": "text/event-stream"})
    exchange.write(bytes(held))
    held.clear()
