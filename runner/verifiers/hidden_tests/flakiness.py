"""Which of a task's tests have been seen to give both results on the same work."""

import json
import threading
from collections.abc import Hashable, Iterable
from pathlib import Path

from fairtrial.files import write_atomically
from fairtrial.runner.verifiers.protocol import Verdict

# Stands for the whole check, where its exit status decides and it names no test.
_WHOLE_CHECK = ""


class FlakyTests:
    """Kept in the cache, so that later runs in the same image know them too."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        self._known: set[str] = set(json.loads(file.read_bytes()) if file.exists() else ())
        self._first_failures: dict[Hashable, frozenset[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, tests: Iterable[str]) -> None:
        with self._lock:
            if new := set(tests) - self._known:
                self._known |= new
                write_atomically(self._file, json.dumps(sorted(self._known)).encode())

    def observe(self, work: Hashable, verdict: Verdict) -> None:
        """Compares the verdict with the first one that the same work was given."""
        failures = failures_of(verdict)
        self.add(failures ^ self._first_failures.setdefault(work, failures))

    def explain(self, verdict: Verdict) -> bool:
        """Whether the work failed, and only by tests that are known to flake."""
        return not verdict.passed and failures_of(verdict) <= self._known


def failures_of(verdict: Verdict) -> frozenset[str]:
    return frozenset(() if verdict.passed else verdict.failed_tests or [_WHOLE_CHECK])
