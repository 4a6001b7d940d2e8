"""The agent's own time, which leaves out fairtrial's waiting and a suspended machine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fairtrial.awake import awake_time

# How long a session's sandbox is kept for it beyond its time limit, in seconds.
LONGEST_WAITING = 6 * 3600.0


class Clock:
    """Safe to share among threads, since an outside agent can have several calls waiting."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._elapsed, self._read_at, self._stops = 0.0, awake_time(), 0
        self._lock = threading.RLock()

    @property
    def elapsed(self) -> float:
        with self._lock:
            self._catch_up()
            return self._elapsed

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._elapsed += seconds

    def rewind(self, to: float) -> None:
        """Gives back the time since an earlier reading."""
        with self._lock:
            self._elapsed = min(self.elapsed, to)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._count_stop(1)
        try:
            yield
        finally:
            self._count_stop(-1)

    def _count_stop(self, change: int) -> None:
        with self._lock:
            self._catch_up()
            self._stops += change

    def _catch_up(self) -> None:
        now = awake_time()
        self._elapsed += 0.0 if self._stops else now - self._read_at
        self._read_at = now
