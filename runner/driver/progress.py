"""What the driver tells whoever is watching."""

import logging
from dataclasses import dataclass

from fairtrial.credentials import without_secrets
from fairtrial.errors import InputError

_log = logging.getLogger("fairtrial")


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
    waiting_for: str | None = None


class Watcher:
    """The default writes to the `fairtrial` logger. The command line has its own."""

    def update(self, progress: Progress) -> None:
        """Called from the driver's loop, often, so it must return at once."""

    def say(self, message: str) -> None:
        """A warning or a remark, which may quote untrusted text."""
        _log.warning("%s", without_secrets(message))

    def show(self, plan: str) -> None:
        _log.info("%s", without_secrets(plan))

    def ask_consent(self) -> None:
        """Raises InputError unless the user agrees to the plan that was just shown."""
        raise InputError("this would call a real model; pass yes=True")

    def confirm(self, plan: str, *, yes: bool) -> None:
        """The question that comes before any money is spent."""
        self.show(plan)
        if not yes:
            self.ask_consent()
