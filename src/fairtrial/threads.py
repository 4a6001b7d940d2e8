"""Work on daemon threads, so that Ctrl-C need not wait for a model or a build."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from fairtrial.errors import TaskError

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


class Once(Generic[Value]):
    """Remembers the latest `capacity` results. A TaskError is a result; other errors are not."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._results: OrderedDict[Hashable, Future[Value]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            first = key not in self._results
            result = self._results.setdefault(key, Future())
            self._results.move_to_end(key)
            if len(self._results) > self._capacity:
                self._results.popitem(last=False)
        if first:
            try:
                result.set_result(compute())
            except BaseException as error:
                if not isinstance(error, TaskError):
                    self.forget(key)
                result.set_exception(error)
        return result.result()

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._results.pop(key, None)


def _fulfil(future: Future[Value], work: Callable[[], Value]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def thread_count(jobs: int | None) -> int:
    """For work that mostly waits on sandboxes, where the user gave no `--jobs`."""
    return jobs or usable_cpus() + 1
