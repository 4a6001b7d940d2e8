"""Reads a process's output in pieces of a chosen size."""

from fairtrial.runner.sandbox.protocol import Stream


class StreamReader:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._buffer = stream, bytearray()

    def read(self, size: int, timeout: float | None = None) -> bytes:
        """Fewer than `size` bytes only at the end."""
        while len(self._buffer) < size and (chunk := self._stream.receive(timeout)):
            self._buffer += chunk
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken
