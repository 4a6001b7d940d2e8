"""Opens a backend's sandboxes a few at a time, and none once the run is ending."""

import threading
from collections.abc import Callable

from fairtrial.errors import RunStopped
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.sandbox.protocol import Backend, Sandbox, SandboxSpec


class SandboxOpener:
    def __init__(self, backend: Backend, allowed: Permissions | None = None) -> None:
        self.backend, self.allowed = backend, allowed or Permissions()
        self._slots = threading.Semaphore(backend.opens_at_once)
        self._opening, self._closed, self._changed = 0, False, threading.Condition()

    def open(self, spec: SandboxSpec, set_up: Callable[[Sandbox], None]) -> Sandbox:
        with self._slots:
            sandbox = self._open(spec)
            try:
                set_up(sandbox)
            except BaseException:
                sandbox.close()
                raise
        return sandbox

    def _open(self, spec: SandboxSpec) -> Sandbox:
        with self._changed:
            if self._closed:
                raise RunStopped("the run is ending")
            self._opening += 1
        try:
            return self.backend.open(spec)
        finally:
            with self._changed:
                self._opening -= 1
                self._changed.notify_all()

    def close(self) -> None:
        """Ends the builds that are under way, and removes every sandbox."""
        with self._changed:
            self._closed = True
            # A sandbox that is still being opened would otherwise appear after the removal.
            self._changed.wait_for(lambda: not self._opening, timeout=30)
        self.backend.images.close()
        self.backend.reap()
