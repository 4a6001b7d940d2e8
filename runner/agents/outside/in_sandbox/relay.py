"""Serves HTTP on the sandbox's loopback, and passes each request to the worker over standard I/O.

It holds no key and decides nothing. The frames are described in the worker's relay.py.
"""

import itertools
import json
import os
import queue
import select
import signal
import socket
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HEADER = struct.Struct(">cII")
POLL_SECONDS = 0.25

numbers = itertools.count(1)
replies = {}
sending = threading.Lock()


def send(kind, number, payload):
    with sending:
        sys.stdout.buffer.write(HEADER.pack(kind, number, len(payload)) + payload)
        sys.stdout.buffer.flush()


class RelayHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        parts = []
        while not parts or parts[-1]:
            size = int(self.rfile.readline().split(b";")[0], 16)
            parts.append(self.rfile.read(size + 2)[:-2])
        return b"".join(parts)

    def client_left(self):
        try:
            ready = select.select([self.connection], [], [], 0)[0]
            return bool(ready) and not self.connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return True

    def next_frame(self, frames):
        while True:
            try:
                return frames.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if self.client_left():
                    raise ConnectionError from None

    def relay(self):
        number = next(numbers)
        frames = replies[number] = queue.SimpleQueue()
        headers = {name.lower(): value for name, value in self.headers.items()}
        head = {"method": self.command, "path": self.path, "headers": headers}
        send(b"Q", number, json.dumps(head).encode() + b"\n" + self.body())
        try:
            for kind, payload in iter(lambda: self.next_frame(frames), None):
                if kind == b"H":
                    status, headers = json.loads(payload)
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.send_header("transfer-encoding", "chunked")
                    self.end_headers()
                elif kind == b"X":
                    self.close_connection = True
                elif self.command != "HEAD":
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(payload), payload))
                if kind in (b"E", b"X"):
                    break
        except OSError:
            self.close_connection = True
            send(b"G", number, b"")
        finally:
            del replies[number]

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay


def end_agent():
    with open(os.environ["FAIRTRIAL_SCRATCH"] + "/agent-group") as file:
        os.killpg(int(file.read()), signal.SIGKILL)


def main():
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), RelayHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    send(b"P", server.server_port, b"")
    for header in iter(lambda: sys.stdin.buffer.read(HEADER.size), b""):
        kind, number, size = HEADER.unpack(header)
        payload = sys.stdin.buffer.read(size)
        if kind == b"S":
            threading.Timer(float(payload), end_agent).start()
        replies.get(number, queue.SimpleQueue()).put((kind, payload))
    os._exit(0)


main()
