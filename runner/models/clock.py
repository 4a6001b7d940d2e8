"""The agent's own time, which leaves out what fairtrial spends waiting."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fairtrial.errors import InfrastructureError

STARVED = "it waited too long on the rate limit or the provider; lower --jobs"


class Clock:
    def __init__(self, timeout: float) -> None:
        self.timeout, self.waited = timeout, 0.0
        self._started, self._waited_until = time.monotonic(), 0.0
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started - self.waited

    def give_back(self, seconds: float) -> None:
        """For fairtrial's own work, which is no sign of an outage however long it takes."""
        self._started += seconds

    @contextmanager
    def stopped(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        # Calls that wait at the same time must not be credited the same seconds twice.
        with self._lock:
            now = time.monotonic()
            self.waited += now - max(began, self._waited_until)
            self._waited_until = now
        if self.waited > self.timeout:
            raise InfrastructureError(STARVED)
