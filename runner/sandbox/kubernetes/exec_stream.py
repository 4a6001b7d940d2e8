"""The input and output of a process in a pod, over the API server's websocket.

The Kubernetes client's own reader keeps a copy of all output, and cannot be used while another
thread writes.
"""

import select
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from websocket import ABNF, WebSocketException
from websocket._abnf import frame_buffer

from fairtrial.runner.sandbox.polling import STALL_SECONDS, deadline_in, is_ready

Value = TypeVar("Value")

# Each message begins with its channel.
_STDIN, _STDOUT, _STATUS, _RESIZE = b"\0", b"\1", b"\3", b"\4"
# The API server resets the connection on frames of some tens of megabytes.
_FRAME_BYTES = 2**18


class ExecStream:
    def __init__(self, websocket: Any) -> None:
        self._socket: socket.socket = websocket.sock
        self._socket.setblocking(False)
        self._frames = frame_buffer(self._read, skip_utf8_validation=True)
        self._channel = b""
        self._deadline: float | None = None
        # A TLS connection takes one call at a time, and a frame must go out in one piece.
        self._calling, self._sending = threading.Lock(), threading.Lock()
        # Whether the process was reported to have ended, as opposed to the connection dropping.
        self.exited = False

    def send(self, data: bytes) -> None:
        with self._sending:
            for start in range(0, len(data), _FRAME_BYTES):
                self._write(_STDIN + data[start : start + _FRAME_BYTES])

    def receive(self, timeout: float | None = None) -> bytes:
        self._deadline = deadline_in(timeout)
        while True:
            try:
                frame = self._frames.recv_frame()
            except TimeoutError:
                raise
            except (OSError, WebSocketException):
                return b""
            data = bytes(frame.data)  # type: ignore[arg-type]
            if frame.opcode == ABNF.OPCODE_CLOSE:
                return b""
            if frame.opcode == ABNF.OPCODE_BINARY:
                self._channel, data = data[:1], data[1:]
            elif frame.opcode != ABNF.OPCODE_CONT:
                continue
            if data and self._channel == _STDOUT:
                return data
            self.exited |= self._channel == _STATUS and (b"ExitCode" in data or b"Success" in data)

    def keep_alive(self) -> None:
        """Load balancers and runtimes drop a quiet connection, and pings do not count."""
        if self._sending.acquire(blocking=False):
            with suppress(OSError):
                self._write(_RESIZE + b'{"Width":80,"Height":24}')
            self._sending.release()

    def close(self) -> None:
        with self._calling:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()

    def _write(self, message: bytes) -> None:
        left = memoryview(ABNF.create_frame(message, ABNF.OPCODE_BINARY).format())
        while left:
            deadline = deadline_in(STALL_SECONDS)
            sent = self._when_ready(lambda: self._socket.send(left), select.POLLOUT, deadline)  # noqa: B023
            left = left[sent:]

    def _read(self, size: int) -> bytes:
        if data := self._when_ready(lambda: self._socket.recv(size), select.POLLIN, self._deadline):
            return data
        raise ConnectionResetError

    def _when_ready(self, call: Callable[[], Value], event: int, deadline: float | None) -> Value:
        while True:
            not_yet = suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
            with self._calling, not_yet:
                return call()
            is_ready(self._socket, event, deadline)
