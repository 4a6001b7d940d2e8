"""Work that many threads ask for and one does."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

from fairtrial.suites.errors import TaskError

Value = TypeVar("Value")


class Once(Generic[Value]):
    """Remembers the latest `capacity` results. A TaskError is a result; other errors are not."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._results: OrderedDict[Hashable, Future[Value]] = OrderedDict()
        self._turn = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._turn:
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
        with self._turn:
            self._results.pop(key, None)
