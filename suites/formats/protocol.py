"""What the runner knows of a suite's format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from fairtrial.suites.task import Problem


class SuiteFormat(ABC):
    """Formats are asked in turn, plugins first, and the first to recognise a source loads it."""

    # The options whose values this format is asked about.
    options: tuple[str, ...] = ("suite", "cases")
    # A folder for what it fetches. It is set before `load` is called.
    cache: Path
    # What `--harness` names, which is set then too.
    harness: tuple[Path, ...] = ()

    @abstractmethod
    def recognises(self, source: str) -> bool:
        """`source` is a path or a name, as the user gave it."""

    @abstractmethod
    def load(self, source: str, split: str) -> Iterable[Problem]:
        """Raises InputError, naming the file, for a task that cannot be read."""

    def note_run(self, source: str, folder: Path) -> None:  # noqa: B027
        """Called when a run of this source ends, for a format that keeps a record of its runs."""
