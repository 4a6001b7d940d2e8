"""Clients that are each lent to one call at a time.

An HTTP client's own pool searches all its connections on every call, under one lock. Shared among
hundreds of sessions, it would hold them all up.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Client = TypeVar("Client")


class Pool(Generic[Client]):
    def __init__(self) -> None:
        self._idle: dict[object, list[Client]] = defaultdict(list)

    @contextmanager
    def lent(self, kind: object, make: Callable[[], Client]) -> Iterator[Client]:
        idle = self._idle[kind]
        try:
            # The one that was used last is the likeliest to be connected still.
            client = idle.pop()
        except IndexError:
            client = make()
        try:
            yield client
        finally:
            idle.append(client)
