"""The standard input and output of a process in a Docker container."""

import select
import socket
import struct
from contextlib import suppress
from typing import Any

from fairtrial.runner.sandbox.polling import deadline_in, is_ready

_FRAME = struct.Struct(">BxxxI")
_STDOUT = 1


class DockerStream:
    """An attached socket, on which the engine sends each output in frames."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        self._socket: socket.socket = getattr(attached, "_sock", attached)
        self._buffer = bytearray()

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, timeout: float | None = None) -> bytes:
        deadline = deadline_in(timeout)
        while True:
            if len(self._buffer) >= _FRAME.size:
                source, size = _FRAME.unpack_from(self._buffer)
                if len(self._buffer) >= (end := _FRAME.size + size):
                    payload = bytes(self._buffer[_FRAME.size : end])
                    del self._buffer[:end]
                    if source == _STDOUT and payload:
                        return payload
                    continue
            if not is_ready(self._socket, select.POLLIN, deadline):
                continue
            try:
                chunk = self._socket.recv(2**18)
            except OSError:
                chunk = b""
            if not chunk:
                return b""
            self._buffer += chunk

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        with suppress(OSError, ValueError):
            self._attached._response.close()
        self._socket.close()
