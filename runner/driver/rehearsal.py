"""Runs each variant's first session alone, so that a fault of set-up costs one session at most."""

from collections.abc import Callable, Iterable

from fairtrial.runner.agents.blame import CALLS_TO_PROVE, FalseStart, NoRoom
from fairtrial.runner.store.rows import SessionKey


class Rehearsal:
    """A variant is proven once an agent of it has had two calls served, or has had a fair run."""

    def __init__(
        self, paid: Iterable[str], proven: Iterable[str], served: Callable[[SessionKey], int]
    ) -> None:
        self._paid, self._proven, self._served = set(paid), set(proven), served
        self._first: dict[str, SessionKey] = {}
        self._held: list[SessionKey] = []

    @property
    def held(self) -> int:
        return len(self._held)

    def holds(self, key: SessionKey) -> bool:
        """Whether the session must wait. Nothing is saved by holding back one that is free."""
        if key.variant in self._proven or key.variant not in self._paid:
            return False
        if self._first.setdefault(key.variant, key) == key:
            return False
        self._held.append(key)
        return True

    def released(self) -> list[SessionKey]:
        """The sessions that no longer have a first one to wait for."""
        for key in list(self._first.values()):
            if self._served(key) >= CALLS_TO_PROVE:
                self.worked(key)
        free = [key for key in self._held if key.variant not in self._first]
        self._held = [key for key in self._held if key.variant in self._first]
        return free

    def worked(self, key: SessionKey) -> None:
        self._proven.add(key.variant)
        self._first.pop(key.variant, None)

    def stops_the_run(self, key: SessionKey, error: Exception) -> bool:
        """After any other error, the variant's next session is its rehearsal."""
        if self._first.get(key.variant) == key:
            del self._first[key.variant]
        conclusive = isinstance(error, FalseStart) and not isinstance(error, NoRoom)
        return conclusive and key.variant not in self._proven
