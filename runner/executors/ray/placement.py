"""Which node takes which waiting session."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Item = TypeVar("Item")

BACK_OFF_SECONDS = 20.0


@dataclass(eq=False)
class Load:
    slots: int = 0
    sessions: int = 0
    preparing: int = 0
    # The tasks whose images it has, or is fetching.
    tasks: set[str] = field(default_factory=set)
    # When its latest job met an outage, if it did.
    failed_at: float = float("-inf")

    @property
    def free(self) -> int:
        return self.slots - self.sessions


Node = TypeVar("Node", bound=Load)


class Backlog(Generic[Item]):
    def __init__(self) -> None:
        self._by_task: dict[str, deque[Item]] = {}

    def add(self, task: str, item: Item) -> None:
        self._by_task.setdefault(task, deque()).append(item)

    def assign(self, nodes: Sequence[Node]) -> Iterator[tuple[Node, Item]]:
        """A node takes up a new task only when it has no work on those that it knows."""
        idle = sorted((node for node in nodes if node.free > 0), key=lambda node: -node.free)
        for node in idle:
            for task in [task for task in self._by_task if task in node.tasks]:
                yield from self._fill(node, task)
        for node in idle:
            while node.free > 0 and self._by_task:
                yield from self._fill(node, self._most_neglected(nodes))

    def _most_neglected(self, nodes: Sequence[Load]) -> str:
        def waiting_per_slot(task: str) -> float:
            slots = sum(node.slots for node in nodes if task in node.tasks)
            return len(self._by_task[task]) / slots if slots else float("inf")

        return max(self._by_task, key=waiting_per_slot)

    def _fill(self, node: Node, task: str) -> Iterator[tuple[Node, Item]]:
        waiting = self._by_task[task]
        while waiting and node.free > 0:
            node.sessions += 1
            node.tasks.add(task)
            yield node, waiting.popleft()
        if not waiting:
            del self._by_task[task]


def in_service(nodes: Sequence[Node]) -> Sequence[Node]:
    """Leaves out nodes that just failed, which would take every retry, unless all of them did."""
    recovered = [node for node in nodes if time.monotonic() - node.failed_at > BACK_OFF_SECONDS]
    return recovered if any(node.slots for node in recovered) else nodes


def node_to_prepare_on(nodes: Sequence[Node], task: str) -> Node:
    node = min(nodes, key=lambda each: (each.preparing, len(each.tasks) / max(1, each.slots)))
    node.preparing += 1
    node.tasks.add(task)
    return node
