"""A model server on loopback that speaks the APIs of OpenAI, Anthropic, Gemini and Bedrock.

    with MockModel([Say(calls=[("shell", {"command": "ls"})]), Status(429), Say("Done.")]) as model:
        ...  # point a client at model.url

The script is a list, whose last step repeats, or a function of the request. A request that names a
real model is first checked as that model's service would check it.
"""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mock_refusals
import mock_replies

_APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    "enerateContent": "gemini",
    "/converse-stream": "converse",
}


@dataclass
class Say:
    text: str = ""
    # (name, arguments); arguments given as a string are sent as they are.
    calls: Sequence[tuple] = ()
    # The prompt's count includes the cached tokens. None reports no usage.
    prompt: int | None = 100
    completion: int = 10
    cached: int = 0
    # Drop the connection half way through.
    cut: bool = False
    # A stream waits half way through until this is set.
    pause: threading.Event | None = None
    # Reasoning. On Messages, the text comes between the first piece and the rest.
    thoughts: Sequence[str] = ()
    # In the API's own words: a finish reason, an error inside the HTTP 200, and the usage.
    finish: str | None = None
    error: dict | None = None
    usage: dict | None = None
    # More fields of the reply, such as `model` or `service_tier`.
    extra: dict = field(default_factory=dict)


@dataclass
class Status:
    """Any other answer. With no status, nothing at all until the server closes."""

    status: int | None
    body: str | bytes = '{"error": {"message": "no"}}'
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


SILENCE = Status(None)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def replies_so_far(self):
        history = self.body.get("messages") or self.body["input"]
        items = [item for item in history if isinstance(item, dict)]
        return sum(i.get("role") == "assistant" or i.get("type") == "function_call" for i in items)

    @property
    def api(self):
        return next(api for end, api in _APIS.items() if self.path.split("?")[0].endswith(end))


class MockModel(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script, *, keep_requests=True, strict=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.keep_requests = script, keep_requests
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.served = [], 0
        self.strict, self.thoughts, self.refused = strict, {}, []
        self.closed, self._lock = threading.Event(), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not self.closed.is_set():
            super().handle_error(request, client_address)

    def next_step(self, request):
        problems = getattr(mock_refusals, request.api)(request.body, self.thoughts)
        for problem in problems if self.strict else ():
            self.refused.append(problem)
            error = {"type": "invalid_request_error", "message": problem}
            return 0, Status(400, json.dumps({"type": "error", "error": error}), {})
        with self._lock:
            self.served += 1
            number = self.served
            if self.keep_requests:
                self.requests.append(request)
        if callable(self.script):
            return number, self.script(request)
        return number, self.script[min(number, len(self.script)) - 1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if in_path := re.search(r"/models?/([^:/]+)", self.path):
            body["model"] = in_path[1]
        request = Request(self.path, headers, body)
        number, step = self.server.next_step(request)
        if isinstance(step, Status):
            if step.status is None:
                self.server.closed.wait()
                self.close_connection = True
            else:
                self._send(step.status, [step.body], step.headers)
            return
        calls = [
            (f"call_{number}_{index}", name, given if isinstance(given, str) else json.dumps(given))
            for index, (name, given) in enumerate(step.calls)
        ]
        if step.thoughts and calls:
            self.server.thoughts[calls[0][0]] = " ".join(step.thoughts)
        whole, events = getattr(mock_replies, request.api)(step, calls, body, f"reply_{number}")
        if whole is None:
            self._send(200, events, {"content-type": "application/vnd.amazon.eventstream"})
        elif body.get("stream") or "alt=sse" in self.path:
            parts = list(map(_event, events))
            self._send(200, parts, {"content-type": "text/event-stream"}, step.cut, step.pause)
        else:
            self._send(200, [json.dumps(whole)], {}, step.cut)

    def _send(self, status, parts, headers, cut=False, pause=None):
        parts = [part.encode() if isinstance(part, str) else part for part in parts]
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(sum(map(len, parts)))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        half = len(parts) // 2
        self.wfile.write(b"".join(parts[:half]))
        if pause:
            self.wfile.flush()
            pause.wait(30)
        if cut:
            self.close_connection = True
        else:
            self.wfile.write(b"".join(parts[half:]))


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
