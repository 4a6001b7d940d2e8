"""Waiting on a pipe or a socket that another thread may close."""

import select
from typing import Any

from fairtrial.awake import awake_time

# How long the other end may take nothing of what is being sent.
STALL_SECONDS = 300.0


def deadline_in(seconds: float | None) -> float | None:
    return None if seconds is None else awake_time() + seconds


def is_ready(file: Any, event: int, deadline: float | None) -> bool:
    """Whether a call on the file would not block. Raises TimeoutError past the deadline.

    It waits a second at most, since a closed file's number may by now be another file's.
    """
    left = 1.0 if deadline is None else deadline - awake_time()
    if left <= 0:
        raise TimeoutError
    poll = select.poll()
    try:
        poll.register(file, event)
    except ValueError:
        return True
    return bool(poll.poll(min(left, 1.0) * 1000))
