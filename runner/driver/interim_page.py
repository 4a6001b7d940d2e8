"""Keeps a run's page up to date while the run goes on."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fairtrial.errors import FairtrialError

_SECONDS = 10.0


@contextmanager
def refreshing_page(run: Path) -> Iterator[None]:
    over = threading.Event()

    def refresh() -> None:
        pause = _SECONDS
        while not over.wait(pause):
            from fairtrial.runner.report.page import write_run_page

            started = time.thread_time()
            with suppress(FairtrialError, OSError):
                write_run_page(run, interim=True)
            # However large the run, the page gets no more than a fiftieth of one CPU.
            pause = max(_SECONDS, 50 * (time.thread_time() - started))

    thread = threading.Thread(target=refresh, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
