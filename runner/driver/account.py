"""Decides whether and when each model call of a run may be made."""

import threading
import time
from collections.abc import Callable, Iterable

from fairtrial.errors import RunStopped
from fairtrial.runner.config.options import SpendingOptions
from fairtrial.runner.driver.outages import FIRST_CONNECTION_SECONDS, gave_up, patience
from fairtrial.runner.driver.spending import Spending
from fairtrial.runner.driver.throttle import Throttle
from fairtrial.runner.models.budget import CallRequest
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.store.under_way import UnderWay

# A call that has been failing for this long is an outage that the user is told of.
_NOTICE_SECONDS = 3.0
# A run that is draining does not wait longer than this for a server.
DRAIN_SECONDS = 15.0


class RunAccount:
    """Safe to share among threads."""

    def __init__(
        self,
        options: SpendingOptions,
        journal: UnderWay | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._options, self._journal, self._say = options, journal, say
        self.spending = Spending(options.max_cost, journal.note if journal else lambda _: None)
        self._throttle = Throttle(options.requests_per_minute)
        self._answered: set[str] = set()
        self._stopped = threading.Event()
        self.draining = False
        # The servers that calls are waiting for, each with its latest fault.
        self.down: dict[str, str] = {}
        # Why the run cannot go on, once a server has been down for too long.
        self.gave_up: str | None = None

    def admit(self, request: CallRequest) -> None:
        self._pause(request)
        self._throttle.enter(request)
        try:
            self.spending.reserve(request)
        except RunStopped:
            self._throttle.leave(request, 0)
            raise
        # A killed process loses nothing that it has written. Only a cap must outlast a power cut.
        if self._journal and self._options.max_cost is not None:
            self._journal.sync()

    def release(self, request: CallRequest, status: int) -> None:
        self.spending.release(request)
        self._throttle.leave(request, status)
        if status:
            self._answered.add(request.server)
        if status == 200 and self.down.pop(request.server, ""):
            self._say(f"{request.server} is answering again.")

    def charge(self, session: SessionKey, usage: Usage) -> None:
        self.spending.charge(session, usage)

    def settle(self, session: SessionKey, *, in_flight: bool = False) -> Spend:
        self._throttle.forget(session)
        return self.spending.settle(session, in_flight=in_flight)

    def recorded(self, sessions: Iterable[SessionKey]) -> None:
        """What these sessions were settled at is now stored, so the journal can forget it."""
        if self._journal and self._journal.is_long:
            self.spending.write_down_again(self._journal.clear)
        for session in sessions:
            self.spending.write_down_settled(session)

    def stop(self) -> None:
        self._stopped.set()
        self.spending.stop()
        self._throttle.stop()

    def _pause(self, request: CallRequest) -> None:
        """Looks up now and then, since a server can ask for a long wait and the run may drain."""
        until = time.monotonic() + request.must_wait
        while True:
            if request.fault:
                self._check_outage(request)
            if (left := until - time.monotonic()) <= 0 or self._stopped.wait(min(left, 1.0)):
                return

    def _check_outage(self, request: CallRequest) -> None:
        server, cause = request.server, f"{request.server}: {request.fault}"
        unproven = None if server in self._answered else FIRST_CONNECTION_SECONDS
        longest = patience(self._options.max_wait, unproven if request.unreachable else None)
        if (waiting := request.failing_for + request.must_wait) > longest:
            self.gave_up = self.gave_up or gave_up(cause, longest)
            raise RunStopped(self.gave_up)
        if self.draining and waiting > DRAIN_SECONDS:
            raise RunStopped("the run is ending")
        if waiting > _NOTICE_SECONDS:
            if server not in self.down:
                self._say(f"Waiting for {cause}. Its sessions hold their place.")
            self.down[server] = request.fault
