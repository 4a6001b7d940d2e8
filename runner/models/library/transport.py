"""Carries an SDK's request over fairtrial's own connection, and notes what was in it.

An SDK sees an answer only once it has arrived whole and without an error. So limits, masking and
faults are the same as in the proxy, and no SDK retries or sends a second request by itself.
"""

import json
from dataclasses import dataclass, field

import httpx2

from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.http_call import HttpCall, is_stream
from fairtrial.runner.models.library.coalescing import coalesced
from fairtrial.runner.models.wire.format import Json, merge


class Interrupted(Exception):
    """Unwinds the SDK. The `Delivery` says why."""


@dataclass
class Delivery:
    """One request's way through the transport. Without a `call`, the request is only looked at."""

    call: HttpCall | None
    request: Json = field(default_factory=dict)
    fault: Fault | None = None
    # The body from a server that was asked for a stream and did not send one.
    unstreamed: bytes | None = None

    def note(self, body: bytes) -> HttpCall:
        self.request = json.loads(body)
        if self.call is None:
            raise Interrupted
        self.call.request_bytes = len(body)
        return self.call


class Transport(httpx2.AsyncBaseTransport):
    """It blocks, which is harmless: each call has a thread and an event loop to itself."""

    def __init__(self, extra_body: Json, query: str) -> None:
        self._extra_body, self._query = extra_body, httpx2.QueryParams(query)
        self.delivery = Delivery(None)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        delivery = self.delivery
        if delivery.unstreamed is not None:
            return _response("application/json", delivery.unstreamed)
        try:
            return self._deliver(request, delivery)
        except Fault as fault:
            delivery.fault = fault
            raise Interrupted from None

    def _deliver(self, request: httpx2.Request, delivery: Delivery) -> httpx2.Response:
        body = request.content
        if self._extra_body:
            merge(fields := json.loads(body), self._extra_body)
            body = json.dumps(fields).encode()
        call = delivery.note(body)
        headers = {
            name: value for name, value in request.headers.items() if name != "content-length"
        }
        url = request.url.copy_merge_params(self._query) if self._query else request.url
        with call.post(str(url), headers, body) as response:
            if streamed := is_stream(response):
                content = coalesced(event for batch in call.events(response) for event in batch)
            else:
                content = call.whole(response)
        if call.reader:
            call.reader.reply()
        if not streamed and delivery.request.get("stream"):
            delivery.unstreamed = content
            raise Interrupted
        return _response("text/event-stream" if streamed else "application/json", content)


def _response(content_type: str, content: bytes) -> httpx2.Response:
    return httpx2.Response(200, headers={"content-type": content_type}, content=content)
