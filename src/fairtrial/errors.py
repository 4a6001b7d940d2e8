"""The errors fairtrial raises on purpose. The class says whose fault it was."""

import difflib
from collections.abc import Iterable


class FairtrialError(Exception):
    """An error whose message is the whole story, so it is shown without a traceback."""


class InputError(FairtrialError):
    """The user's files or options are wrong. Exit status 2."""


class InfrastructureError(FairtrialError):
    """An engine, node or provider failed. It is tried again, and never the agent's failure."""


class Outage(InfrastructureError):
    """A service that the run needs is down. The work waits for it, and is never excluded."""


class TaskError(FairtrialError):
    """The task cannot be prepared or graded, so trying again would not help."""

    def __init__(self, stage: str, reason: str, log: bytes = b"") -> None:
        super().__init__(stage, reason, log)
        self.stage, self.reason, self.log = stage, reason, log

    def __str__(self) -> str:
        return self.reason


class RunStopped(FairtrialError):
    """The run is ending, by `--max-cost` or Ctrl-C. The session gets no row, and is run later."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause that offers the known name nearest to a misspelt one, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[nearest[0]]!r}?)" if nearest else ""
