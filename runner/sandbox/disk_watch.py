"""Stops a sandbox that is filling the disk, which neither Docker nor bubblewrap can limit."""

import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from fairtrial.errors import InfrastructureError
from fairtrial.runner.sandbox.shell import ShellSandbox

MAX_WRITTEN = 8 * 2**30
# With less than this free, the largest writer is stopped well short of the limit above.
RESERVE = 2 * 2**30
_SECONDS = 0.5


class DiskWatch:
    """Measuring sandboxes is slow, so it is done only when the disk as a whole has shrunk."""

    def __init__(self, disk: Path, measure: Callable[[], Mapping[ShellSandbox, int]]) -> None:
        self._disk, self._measure = disk, measure
        self._over = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._over.set()

    def _watch(self) -> None:
        # A remote engine's disk cannot be seen from here.
        with suppress(OSError):
            at_last_look = shutil.disk_usage(self._disk).free
            while not self._over.wait(_SECONDS):
                free = shutil.disk_usage(self._disk).free
                limit = MAX_WRITTEN if free > RESERVE else min(MAX_WRITTEN, RESERVE // 4)
                if at_last_look - free > limit // 4:
                    self._stop_those_over(limit)
                    at_last_look = free
                at_last_look = max(at_last_look, free)

    def _stop_those_over(self, limit: int) -> None:
        with suppress(InfrastructureError):
            for sandbox, written in self._measure().items():
                if written > limit:
                    sandbox.interrupt(f"it wrote over {limit / 2**30:.1f} GiB to disk")
