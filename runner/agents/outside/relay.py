"""The worker's end of the relay, which carries HTTP out of a sandbox that has no network.

A frame is a kind, a request's number, a length and that many bytes.

    from the sandbox   P the port, as the number    Q a request: a line of JSON, then the body
                       G the request's client has gone
    to the sandbox     H status and headers         B some of the body
                       E the end                    X cut the connection
                       S stop the agent after this many seconds

The agent can write to this stream, so nothing that comes from it is trusted.
"""

import json
import shlex
import struct
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from fairtrial.awake import awake_time
from fairtrial.errors import InfrastructureError
from fairtrial.runner.sandbox.protocol import Sandbox

MAX_REQUEST_BYTES = 32 * 2**20
MAX_CALLS_AT_ONCE = 8
START_SECONDS = 60

_HEADER = struct.Struct(">cII")
# Whatever is newer than this file was changed by the agent.
_MARK = ': >"$FAIRTRIAL_SCRATCH/relay-started"'
_PROGRAM = (Path(__file__).parent / "in_sandbox" / "relay.py").read_text()


class RequestHead(BaseModel):
    method: str
    path: str
    headers: dict[str, str]


@dataclass(eq=False)
class Exchange:
    """One request from the sandbox, and the way back to whoever sent it."""

    head: RequestHead
    body: bytes
    send: Callable[[bytes, bytes], None]
    begun: bool = False
    gone: bool = False
    last_heard: float = field(default_factory=awake_time)

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.begun = True
        self.send(b"H", json.dumps([status, headers]).encode())

    def write(self, data: bytes) -> None:
        self.last_heard = awake_time()
        if data:
            self.send(b"B", data)

    def end(self, *, cut: bool = False) -> None:
        self.send(b"X" if cut else b"E", b"")

    def answer(self, status: int, body: bytes, headers: Mapping[str, str] = {}) -> None:
        self.begin(status, {"content-type": "application/json", **headers})
        self.write(body)
        self.end()


class Relay:
    def __init__(
        self,
        sandbox: Sandbox,
        python: str,
        handle: Callable[[Exchange], None],
        on_gone: Callable[[Exchange], None],
    ) -> None:
        self._stream = sandbox.stream(f"{_MARK}; exec {shlex.join([python, '-I', '-c', _PROGRAM])}")
        self._handle, self._on_gone = handle, on_gone
        self._received = bytearray()
        self._lock = threading.Lock()
        self._changed = threading.Condition()
        self._open: dict[Exchange, int] = {}
        try:
            _, self.port, _ = _HEADER.unpack(self._take(_HEADER.size, START_SECONDS))
        except (EOFError, OSError):
            self._stream.close()
            raise InfrastructureError(f"the relay to the model did not start on {python}") from None
        threading.Thread(target=self._listen, daemon=True, name="relay").start()

    def stop_agent(self, after: float) -> None:
        self._send(b"S", 0, str(after).encode())

    def unfinished(self, silence: float, longest: float) -> list[Exchange]:
        """What is still open once it has all been silent for a while, or after `longest`."""
        deadline = awake_time() + longest
        with self._changed:
            while (looked := awake_time()) < deadline:
                self._changed.wait_for(lambda: not self._open, silence)
                if all(exchange.last_heard < looked for exchange in self._open):
                    break
            return list(self._open)

    def close(self) -> None:
        self._stream.close()

    def _listen(self) -> None:
        # An agent that kills the relay or garbles its frames has cut itself off from the model.
        with suppress(EOFError, OSError, ValueError):
            while True:
                kind, number, size = _HEADER.unpack(self._take(_HEADER.size))
                if kind != b"G":
                    self._accept(number, size)
                for exchange, own in list(self._open.items()) if kind == b"G" else ():
                    if own == number:
                        exchange.gone = True
                        self._on_gone(exchange)

    def _accept(self, number: int, size: int) -> None:
        def send(kind: bytes, payload: bytes) -> None:
            self._send(kind, number, payload)

        if size > MAX_REQUEST_BYTES:
            for done in range(0, size, 2**20):
                self._take(min(2**20, size - done))
            send(b"H", b"[413, {}]")
            send(b"E", b"")
            return
        head, _, body = self._take(size).partition(b"\n")
        exchange = Exchange(RequestHead.model_validate_json(head), body, send)
        with self._changed:
            self._changed.wait_for(lambda: len(self._open) < MAX_CALLS_AT_ONCE)
            self._open[exchange] = number
        threading.Thread(target=self._serve, args=[exchange], daemon=True, name="proxy").start()

    def _serve(self, exchange: Exchange) -> None:
        try:
            self._handle(exchange)
        finally:
            exchange.end(cut=True)  # Ignored after an answer; without one, the agent must not wait.
            with self._changed:
                del self._open[exchange]
                self._changed.notify_all()

    def _take(self, size: int, timeout: float | None = None) -> bytes:
        while len(self._received) < size:
            if not (chunk := self._stream.receive(timeout)):
                raise EOFError
            self._received += chunk
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _send(self, kind: bytes, number: int, payload: bytes) -> None:
        with self._lock, suppress(OSError):
            self._stream.send(_HEADER.pack(kind, number, len(payload)) + payload)
