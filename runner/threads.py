"""Work on daemon threads, so that Ctrl-C need not wait for a model or a build."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

# The longest that a main thread may block. The kernel can hand a signal to any thread, and Python
# then runs its handler only once the main one wakes.
TICK_SECONDS = 0.25


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_background(work: Callable[[], Value]) -> Future[Value]:
    future: Future[Value] = Future()
    threading.Thread(target=_fulfil, args=(future, work), daemon=True).start()
    return future


def in_order(work: Callable[[Item], Value], items: Iterable[Item], jobs: int) -> Iterator[Value]:
    """`map`, on `jobs` threads. Closing the iterator starts no further item."""
    pairs = [(item, Future[Value]()) for item in items]
    remaining, over = iter(pairs), threading.Event()

    def take_turns() -> None:
        for item, future in remaining:
            if not over.is_set():
                _fulfil(future, lambda: work(item))  # noqa: B023

    for _ in range(min(jobs, len(pairs))):
        in_background(take_turns)
    try:
        for _, future in pairs:
            while not future.done():
                wait([future], TICK_SECONDS)
            yield future.result()
    finally:
        over.set()


def _fulfil(future: Future[Value], work: Callable[[], Value]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
