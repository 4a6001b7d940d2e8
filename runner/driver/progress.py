"""What the driver tells whoever is watching."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Progress:
    planned: int
    passed: int = 0
    failed: int = 0
    excluded: int = 0
    # Rows that were already there when this driver started, which say nothing of its pace.
    resumed: int = 0
    running: int = 0
    preparing: int = 0
    tokens: int = 0
    cost: float | None = None


class Watcher(Protocol):
    def update(self, progress: Progress) -> None:
        """Called from the driver's loop, often, so it must return at once."""

    def say(self, message: str) -> None:
        """A warning or a remark, which may quote untrusted text."""
