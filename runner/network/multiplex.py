"""Carries many connections over one stream of bytes. Both ends of a tunnel run this file.

In a sandbox it runs as a program, so it imports only the standard library. A frame is a kind, a
connection's number, a length and that many bytes:

    O open a connection to this target    D data    A some data was delivered
    E no more data                        X the connection is gone
"""

import itertools
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

HEADER = struct.Struct(">cII")
PROXY = b"proxy"
MAX_CONNECTIONS = 256
_CHUNK = 2**17
# A sender waits once this many of its frames are undelivered, which bounds the other end's memory.
_WINDOW = 16


class _Channel:
    def __init__(self) -> None:
        self.incoming: SimpleQueue[bytes | None] = SimpleQueue()
        self.credit = threading.Semaphore(_WINDOW)


class Multiplexer:
    def __init__(
        self, write: Callable[[bytes], object], connect: Callable[[bytes], socket.socket], side: int
    ) -> None:
        """`connect` serves the other end's requests. The two ends have the sides 0 and 1."""
        self._write, self._connect = write, connect
        self._numbers = itertools.count(side, 2)
        self._channels: dict[int, _Channel] = {}
        self._lock = threading.Lock()

    def attach(self, local: socket.socket, target: bytes) -> None:
        """Joins a socket to `target` at the other end."""
        number = next(self._numbers)
        channel = self._channels[number] = _Channel()
        self._send(b"O", number, target)
        _start(self._deliver, number, channel, lambda: local)

    def serve(self, read: Callable[[int], bytes]) -> None:
        """Returns once the stream has ended, or the other end has broken the rules."""
        with suppress(OSError, struct.error):
            while self._take_frame(read):
                pass
        for channel in list(self._channels.values()):
            channel.incoming.put(None)

    def _take_frame(self, read: Callable[[int], bytes]) -> bool:
        kind, number, size = HEADER.unpack(read(HEADER.size))
        if size > _CHUNK:
            return False
        payload, channel = read(size), self._channels.get(number)
        if kind == b"O" and (channel or len(self._channels) >= MAX_CONNECTIONS):
            self._send(b"X", number)
        elif kind == b"O":
            channel = self._channels[number] = _Channel()
            _start(self._deliver, number, channel, lambda: self._connect(payload))
        elif channel and kind == b"A":
            channel.credit.release()
        elif channel:
            channel.incoming.put(None if kind == b"X" else payload)
            return channel.incoming.qsize() <= _WINDOW + 2
        return True

    def _deliver(self, number: int, channel: _Channel, opened: Callable[[], socket.socket]) -> None:
        ended = itertools.count(1)

        def one_way_ended() -> None:
            if next(ended) == 2:
                channel.incoming.put(None)

        def forward(local: socket.socket) -> None:
            with suppress(OSError):
                while channel.credit.acquire() and (data := local.recv(_CHUNK)):
                    self._send(b"D", number, data)
            self._send(b"E", number)
            one_way_ended()

        with suppress(OSError), opened() as local:
            _start(forward, local)
            try:
                while (data := channel.incoming.get()) is not None:
                    if data:
                        local.sendall(data)
                        self._send(b"A", number)
                    else:
                        local.shutdown(socket.SHUT_WR)
                        one_way_ended()
            finally:
                channel.credit.release()
                local.shutdown(socket.SHUT_RDWR)
        self._channels.pop(number, None)
        self._send(b"X", number)

    def _send(self, kind: bytes, number: int, payload: bytes = b"") -> None:
        with self._lock, suppress(OSError):
            self._write(HEADER.pack(kind, number, len(payload)) + payload)


def splice(one: socket.socket, other: socket.socket) -> None:
    """Copies both ways, until both have ended."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(_CHUNK):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    back = _start(copy, other, one)
    copy(one, other)
    back.join()


def _start(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True, name="tunnel")
    thread.start()
    return thread


def _served_locally(client: socket.socket) -> bool:
    """A proxy request for a name in the sandbox's own /etc/hosts never leaves the sandbox."""
    start = client.recv(4096, socket.MSG_PEEK)
    if not (asked := re.match(rb"(\w+) (?:http://)?([\w.-]+)(?::(\d+))?", start)):
        return False
    with open("/etc/hosts", "rb") as hosts:  # noqa: PTH123
        if not any(asked[2] in line.partition(b"#")[0].split()[1:] for line in hosts):
            return False
    with client, socket.create_connection((asked[2].decode(), int(asked[3] or 80))) as server:
        head = client.recv(len(start))
        if asked[1] == b"CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            rest = head[asked.end() :].replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            server.sendall(asked[1] + b" " + rest)
        splice(client, server)
    return True


def _main(proxy_port: int, *forwarded: int) -> None:
    """Listens for a proxy's clients, and on ports whose servers are in another sandbox."""

    def write(frame: bytes) -> None:
        sys.stdout.buffer.write(frame)
        sys.stdout.buffer.flush()

    def take(client: socket.socket, target: bytes) -> None:
        with suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if target != PROXY or not _served_locally(client):
                multiplexer.attach(client, target)

    def accept(server: socket.socket, target: bytes) -> None:
        while True:
            _start(take, server.accept()[0], target)

    multiplexer = Multiplexer(write, lambda to: socket.create_connection(("localhost", int(to))), 1)
    servers = {socket.create_server(("127.0.0.1", proxy_port)): PROXY}
    for port in forwarded:
        for address, family in ("0.0.0.0", socket.AF_INET), ("::", socket.AF_INET6):
            with suppress(OSError):
                servers[socket.create_server((address, port), family=family)] = b"%d" % port
    write(HEADER.pack(b"P", next(iter(servers)).getsockname()[1], 0))
    for server, target in servers.items():
        _start(accept, server, target)
    multiplexer.serve(sys.stdin.buffer.read)
    os._exit(0)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
