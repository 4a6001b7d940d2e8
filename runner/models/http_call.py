"""One attempt at a model call over HTTP, within the limits of size and time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

import httpx2

from fairtrial.awake import awake_time
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.pool import Pool
from fairtrial.runner.models.wire.format import Json
from fairtrial.runner.models.wire.reader import ReplyReader, event_batches

MAX_ERROR_BYTES = 2**16
MAX_REPLY_BYTES = 8 * 2**20
# A streamed token takes some 200 bytes.
MAX_STREAM_BYTES = 64 * 2**20
CONNECT_SECONDS = 10.0

# Anything shorter is a placeholder, and masking it would mangle ordinary words.
_SHORTEST_SECRET = 12
# An agent's command often outlasts the usual five seconds.
_LIMITS = httpx2.Limits(keepalive_expiry=45)
# Reading the certificates takes far longer than the rest of making a client.
tls_context = cache(httpx2.create_ssl_context)
_clients: Pool[httpx2.Client] = Pool()


@dataclass
class HttpCall:
    key: str
    # The longest silence, and the longest that the whole answer may take, in seconds.
    silence: float
    longest: float
    # None for an API that only its SDK reads.
    reader: ReplyReader | None = None
    request_bytes: int = 0
    # Whether the server has taken the request on, and so may bill for it.
    accepted: bool = False
    _started: float = field(default_factory=awake_time)

    @contextmanager
    def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Iterator[httpx2.Response]:
        """Raises Fault unless the status is one of success."""
        self.request_bytes = len(body)
        timeout = httpx2.Timeout(self.silence, connect=min(self.silence, CONNECT_SECONDS))
        with _clients.lent(url, _new_client) as client:
            request = client.build_request(
                "POST", url, content=body, headers=headers, timeout=timeout
            )
            try:
                response = client.send(request, stream=True)
            except httpx2.ReadTimeout:
                self.accepted = True
                raise Fault(0, f"no answer in {self.silence:.0f} s") from None
            except httpx2.HTTPError as error:
                cause = self.masked(str(error).encode()).decode() or type(error).__name__
                raise Fault.unreachable(cause) from None
            with closing(response):
                if not response.is_success:
                    raise Fault(response.status_code, self._error_text(response), response.headers)
                self.accepted = True
                yield response

    def whole(self, response: httpx2.Response) -> bytes:
        content = self.masked(b"".join(self._chunks(response, MAX_REPLY_BYTES)))
        if self.reader:
            self.reader.read_whole(content)
        return content

    def events(self, response: httpx2.Response) -> Iterator[list[tuple[bytes, Json]]]:
        """Each batch of events as it arrives, as bytes and as JSON."""
        reader = self.reader
        for batch in event_batches(self._chunks(response, MAX_STREAM_BYTES)):
            yield [
                (raw, reader.read_event(raw) if reader else {}) for raw in map(self.masked, batch)
            ]
        # A key that came in pieces shows only now.
        if reader and (folded := json.dumps(reader.body).encode()) != self.masked(folded):
            reader.body = json.loads(self.masked(folded))

    def masked(self, data: bytes) -> bytes:
        """Servers quote the key, above all when they turn it down."""
        if len(self.key) < _SHORTEST_SECRET:
            return data
        return data.replace(self.key.encode(), b"[key]")

    def _chunks(self, response: httpx2.Response, limit: int) -> Iterator[bytes]:
        size = 0
        try:
            for chunk in response.iter_bytes():
                if (size := size + len(chunk)) > limit:
                    raise Fault(422, f"the reply is over {limit // 2**20} MiB")
                yield chunk
                if awake_time() > self._started + self.longest:
                    raise Fault(0, "the reply did not end in time")
        except httpx2.HTTPError as error:
            raise Fault(0, f"the reply was cut off ({type(error).__name__})") from None

    def _error_text(self, response: httpx2.Response) -> str:
        body = b""
        with suppress(httpx2.HTTPError):
            for chunk in response.iter_bytes():
                if len(body := body + chunk) > MAX_ERROR_BYTES:
                    break
        return self.masked(body)[:MAX_ERROR_BYTES].decode(errors="replace")


def is_stream(response: httpx2.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "")


def _new_client() -> httpx2.Client:
    return httpx2.Client(verify=tls_context(), limits=_LIMITS)
