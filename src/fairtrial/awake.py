"""A clock that stands still while this process is suspended, by Ctrl-Z or with its machine."""

import threading
import time

_BEAT_SECONDS = 0.25
# A longer gap between two readings is taken for a suspension.
_GAP_SECONDS = 2.0

_lock = threading.Lock()
_last_reading: float | None = None
_suspended = 0.0


def awake_time() -> float:
    """Like `time.monotonic`, less the time for which the process did not run."""
    global _last_reading, _suspended
    with _lock:
        now = time.monotonic()
        if _last_reading is None:
            threading.Thread(target=_keep_reading, daemon=True, name="awake").start()
        elif now - _last_reading > _GAP_SECONDS:
            _suspended += now - _last_reading
        _last_reading = now
        return now - _suspended


def _keep_reading() -> None:
    while True:
        time.sleep(_BEAT_SECONDS)
        awake_time()
