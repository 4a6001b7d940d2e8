"""A model server on loopback that speaks Chat Completions, Responses and Anthropic Messages.

    with MockModel([Say(calls=[("shell", {"command": "ls"})]), Status(429), Say("Done.")]) as model:
        ...  # point a client at model.url

The script is a list, whose last step repeats, or a function of the request.
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
    def is_control(self):
        """Whether this is the request by which fairtrial tests the server."""
        return "Say ok." in json.dumps(self.body)


class MockModel(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script, *, keep_requests=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.keep_requests = script, keep_requests
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.served = [], 0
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
        number, step = self.server.next_step(Request(self.path, headers, body))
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
        build = {"completions": _chat, "responses": _responses, "messages": _messages}
        whole, events = build[self.path.rpartition("/")[2]](step, calls, body, f"reply_{number}")
        if body.get("stream"):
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


def _pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def _openai_usage(say, prompt, completion):
    return say.prompt and {
        prompt: say.prompt,
        completion: say.completion,
        "total_tokens": say.prompt + say.completion,
        f"{prompt}_details": {"cached_tokens": say.cached},
    }


def _chat(say, calls, request, reply_id):
    usage = _openai_usage(say, "prompt_tokens", "completion_tokens")
    head = {"id": reply_id, "created": 1, "model": request["model"]}
    reason = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": say.text or None}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(say.text))]
    for index, (call_id, name, arguments) in enumerate(calls):
        call = {"id": call_id, "type": "function"}
        function = {"name": name, "arguments": arguments}
        message.setdefault("tool_calls", []).append(call | {"function": function})
        parts = [call | {"function": {"name": name}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if usage and request.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def _responses(say, calls, request, reply_id):
    content = [{"type": "output_text", "text": say.text, "annotations": []}]
    output = [{"type": "message", "role": "assistant", "content": content}] if say.text else []
    output += [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        for call_id, name, arguments in calls
    ]
    output = [
        item | {"id": f"{reply_id}_{n}", "status": "completed"} for n, item in enumerate(output)
    ]
    head = {"id": reply_id, "object": "response", "model": request["model"]}
    usage = _openai_usage(say, "input_tokens", "output_tokens")
    whole = head | {"status": "completed", "output": output, "usage": usage}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        *({"type": "response.output_item.done", "item": item} for item in output),
        {"type": "response.completed", "response": whole},
    ]


def _messages(say, calls, request, reply_id):
    usage = say.prompt and {
        "input_tokens": say.prompt - say.cached,
        "cache_read_input_tokens": say.cached,
        "output_tokens": say.completion,
    }
    head = {"id": reply_id, "type": "message", "role": "assistant", "model": request["model"]}
    first = head | {"content": [], "usage": usage and usage | {"output_tokens": 1}}
    blocks, events = [], [{"type": "message_start", "message": first}]

    def add(block, blank, kind, key, text):
        at = {"index": len(blocks)}
        blocks.append(block)
        events.append({"type": "content_block_start", "content_block": block | blank} | at)
        for piece in _pieces(text):
            events.append({"type": "content_block_delta", "delta": {"type": kind, key: piece}} | at)
        events.append({"type": "content_block_stop"} | at)

    if say.text:
        add({"type": "text", "text": say.text}, {"text": ""}, "text_delta", "text", say.text)
    for call_id, name, arguments in calls:
        block = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        add(block, {"input": {}}, "input_json_delta", "partial_json", arguments)
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    last = usage and {"input_tokens": None, "output_tokens": say.completion}
    events += [{"type": "message_delta", "delta": stop, "usage": last}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events
