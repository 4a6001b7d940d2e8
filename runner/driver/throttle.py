"""Paces model calls: by `--requests-per-minute`, and by how often each server says to slow down."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

from fairtrial.runner.models.budget import CallRequest
from fairtrial.runner.store.rows import SessionKey

_BACK_OFF = 0.7


@dataclass
class _Window:
    """The calls that one server may have in flight. It shrinks fast and grows slowly, as in TCP."""

    size: float = math.inf
    # Each call in flight, with the number of times that the window had shrunk when it began.
    calls: dict[CallRequest, int] = field(default_factory=dict)
    shrunk: int = 0


class Throttle:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._gap = 60 / requests_per_minute if requests_per_minute else 0.0
        self._next_call = 0.0
        self._windows: dict[str, _Window] = defaultdict(_Window)
        self._stopped = threading.Event()
        self._changed = threading.Condition()

    def enter(self, request: CallRequest) -> None:
        with self._changed:
            window = self._windows[request.server]
            self._changed.wait_for(
                lambda: self._stopped.is_set() or len(window.calls) + 1 <= window.size
            )
            window.calls[request] = window.shrunk
            now = time.monotonic()
            turn = max(now, self._next_call)
            self._next_call = turn + self._gap
        self._stopped.wait(turn - now)

    def leave(self, request: CallRequest, status: int) -> None:
        with self._changed:
            window = self._windows[request.server]
            in_flight = len(window.calls)
            began = window.calls.pop(request, None)
            # A burst of refusals is one signal, so calls from before the last cut do not count.
            if status == 429 and began == window.shrunk:
                window.size, window.shrunk = max(1, in_flight * _BACK_OFF), window.shrunk + 1
            elif status == 200:
                window.size += 1 / math.sqrt(window.size)
            self._changed.notify_all()

    def forget(self, session: SessionKey) -> None:
        with self._changed:
            calls = [call for window in self._windows.values() for call in window.calls]
        for call in calls:
            if call.session == session:
                self.leave(call, 0)

    def stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify_all()
