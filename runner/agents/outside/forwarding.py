"""Takes one call of an outside agent to the provider, and the answer back as it came."""

import json
import threading
from collections.abc import Mapping
from dataclasses import replace

from fairtrial.awake import awake_time
from fairtrial.runner.agents.outside import policy
from fairtrial.runner.agents.outside.relay import Exchange
from fairtrial.runner.agents.outside.routing import upstream_headers, upstream_url
from fairtrial.runner.models.billing import charge_lost_call, charge_reply
from fairtrial.runner.models.connecting import probe
from fairtrial.runner.models.conversation import CHARACTERS_PER_TOKEN, Message
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.http_call import HttpCall, is_stream
from fairtrial.runner.models.meter import Meter, Target
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.wire.format import Json, WireFormat
from fairtrial.runner.models.wire.reader import ReplyReader
from fairtrial.runner.models.wire.sent import sent_settings

# How long a stream may go on after the agent has ended, so that its tokens are counted.
STREAM_LINGER_SECONDS = 60.0
# A call that fairtrial has held for this long is padded, so that its client does not time out.
_PAD_AFTER_SECONDS = 2.0


class ForwardedCall:
    """The end of an answer waits for `deliver`, since the agent acts on it at once."""

    def __init__(
        self,
        api: WireFormat,
        request: Json,
        exchange: Exchange,
        spec: ModelSpec,
        key: str,
        meter: Meter,
        side: bool,
    ) -> None:
        self.api, self.side = api, side
        self._exchange, self._spec, self._key, self._meter = exchange, spec, key, meter
        budget = meter.budget
        policy.apply_settings(api, request, spec)
        if budget.max_tokens is not None:
            policy.cap_reply(request, budget.max_tokens - budget.tokens)
        self._hide_usage = policy.ask_for_usage(api, request)
        self._settings = sent_settings(request)
        self._body = json.dumps(request, separators=(",", ":")).encode()
        self._held = bytearray()
        self._headers: dict[str, str] = {}
        # The attempt that is under way, until it has been charged.
        self._attempt: HttpCall | None = None
        self._ended = self._abandoned = False
        self._attempts, self._streams = 0, request.get("stream") is True
        self._padded_at = awake_time()
        # Whether the client has been sent a success with nothing in it yet.
        self.padded = False
        self._sending = threading.Lock()

    @property
    def held(self) -> bool:
        """Whether fairtrial has made it wait, for a turn or for the provider to recover."""
        return self._attempts != 1 or self.padded or not (self._attempt or self._held)

    def keep_alive(self) -> None:
        """Sends a comment into a stream, or white space ahead of JSON."""
        with self._sending:
            due = awake_time() - self._padded_at > _PAD_AFTER_SECONDS
            if not (due and self.held) or self._exchange.begun:
                return
            if not self.padded:
                kind = "text/event-stream" if self._streams else "application/json"
                self._exchange.send(b"H", json.dumps([200, {"content-type": kind}]).encode())
            self._exchange.send(b"B", b": waiting\n" if self._streams else b" ")
            self.padded, self._padded_at = True, awake_time()

    def make(self) -> tuple[Message, int]:
        """The reply and its tokens. Raises Fault, Halt, or an error that stops the run."""
        target = Target(
            self._spec,
            lambda: probe(self._spec, self._meter.budget),
            lambda: not (self._exchange.gone or self._abandoned),
        )
        return self._meter.call(self._try, len(self._body) // CHARACTERS_PER_TOKEN, target)

    def abandon(self) -> None:
        """Charges for the attempt under way, whose end will not be seen."""
        self._abandoned = True
        if call := self._uncharged():
            call.accepted = True
            charge_lost_call(self._meter, self._spec, call)

    def deliver(self) -> None:
        self._pass_on()
        self._exchange.end(cut=not self._ended)

    def deliver_fault(self, fault: Fault, headers: Mapping[str, str] = {}) -> None:
        with self._sending:
            begun, self._exchange.begun = self._exchange.begun, True
        if begun:
            self.deliver()
        elif fault.status and not self.padded:
            passed = policy.answer_headers(fault.headers) | dict(headers)
            self._exchange.answer(fault.status, fault.body.encode(), passed)
        else:
            self._exchange.end(cut=True)

    def _try(self, seconds: float) -> tuple[Message, int]:
        meter, spec, reader = self._meter, self._spec, ReplyReader(self.api)
        longest = meter.budget.seconds_left + max(seconds, STREAM_LINGER_SECONDS)
        self._attempts += 1
        call = self._attempt = HttpCall(self._key, seconds, longest, reader)
        try:
            self._receive(call, reader)
            reply = reader.reply()
        except Fault as fault:
            fault.delivered = self._exchange.begun
            if self._uncharged():
                charge_lost_call(meter, spec, call)
            raise
        reply = replace(reply, used={"model": reader.model or spec.id} | self._settings)
        usage = reader.usage
        if self._uncharged():
            charge_reply(meter, spec, call, reply, usage, side=self.side)
        return reply, usage.tokens if usage else 0

    def _receive(self, call: HttpCall, reader: ReplyReader) -> None:
        head, api = self._exchange.head, self.api
        url = upstream_url(self._spec, api, beta=head.path.endswith("?beta=true"))
        headers = policy.request_headers(api, head.headers)
        headers |= upstream_headers(self._spec, api, self._key)
        self._held.clear()
        with call.post(url, headers, self._body) as response:
            self._headers = policy.answer_headers(response.headers)
            if not is_stream(response):
                self._held += call.whole(response)
            else:
                for batch in call.events(response):
                    for raw, event in batch:
                        if not (
                            self._hide_usage and event.get("usage") and not event.get("choices")
                        ):
                            self._held += raw
                    if reader.ended:
                        self._begin()
                    else:
                        self._pass_on()
        self._ended = reader.ended

    def _begin(self) -> None:
        with self._sending:
            if not (self._exchange.begun or self.padded):
                self._exchange.begin(200, self._headers)
            self._exchange.begun = True

    def _pass_on(self) -> None:
        self._begin()
        self._exchange.write(bytes(self._held))
        self._held.clear()

    def _uncharged(self) -> HttpCall | None:
        call, self._attempt = self._attempt, None
        return call
