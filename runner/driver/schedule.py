"""Which task to prepare next, and which session to start."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable

from fairtrial.runner.store.rows import SessionKey


class Schedule:
    """Sessions start in the planned order, passing over those whose task is not ready."""

    def __init__(self, order: Iterable[SessionKey], wanted: Callable[[SessionKey], bool]) -> None:
        self._wanted = wanted
        self._waiting: dict[str, deque[tuple[int, SessionKey]]] = {}
        for rank, key in enumerate(order):
            self._waiting.setdefault(key.task, deque()).append((rank, key))
        self.left = sum(map(len, self._waiting.values()))
        self._unprepared = deque(self._waiting)
        self._preparing: set[str] = set()
        self._unstarted: set[str] = set()
        self._ready: list[tuple[int, str]] = []
        self._again: deque[SessionKey] = deque()

    def task_to_prepare(self, ahead: int) -> str | None:
        """Stays only so far `ahead` of the sessions, since images take disk."""
        while self._unprepared and len(self._unstarted) < ahead:
            task = self._unprepared.popleft()
            if any(self._wanted(key) for _, key in self._waiting[task]):
                self._preparing.add(task)
                self._unstarted.add(task)
                return task
            self.drop(task)
        return None

    def soon_needed(self, most: int) -> set[str]:
        """The tasks that are being prepared, and the first `most` that are ready."""
        ready = (task for _, task in heapq.nsmallest(most, self._ready))
        return {*self._unstarted, *ready, *(key.task for key in self._again)}

    def put_off(self, task: str) -> None:
        """A task that waits out an outage leaves its place to the next one."""
        self._unstarted.discard(task)

    def prepare_again(self, task: str) -> None:
        self._preparing.discard(task)
        self._unstarted.discard(task)
        self._unprepared.appendleft(task)

    def mark_ready(self, task: str) -> None:
        self._preparing.discard(task)
        heapq.heappush(self._ready, (self._waiting[task][0][0], task))

    def drop(self, task: str) -> list[SessionKey]:
        """Takes a task that is not ready off the schedule, and returns its sessions."""
        self._preparing.discard(task)
        self._unstarted.discard(task)
        keys = [key for _, key in self._waiting.pop(task)]
        self.left -= len(keys)
        return keys

    def session_again(self, key: SessionKey, *, first: bool = False) -> None:
        (self._again.appendleft if first else self._again.append)(key)
        self.left += 1

    def next_session(self, lead: int | None = None) -> SessionKey | None:
        """With a `lead`, none further than that past a session whose task is not ready."""
        while key := self._take(lead):
            self.left -= 1
            if self._wanted(key):
                return key
        return None

    def _take(self, lead: int | None) -> SessionKey | None:
        if self._again:
            return self._again.popleft()
        if not self._ready:
            return None
        rank, task = self._ready[0]
        if lead is not None:
            unready = [*self._preparing, *([self._unprepared[0]] if self._unprepared else [])]
            if any(rank > self._waiting[each][0][0] + lead for each in unready):
                return None
        heapq.heappop(self._ready)
        self._unstarted.discard(task)
        sessions = self._waiting[task]
        _, key = sessions.popleft()
        if sessions:
            heapq.heappush(self._ready, (sessions[0][0], task))
        return key
