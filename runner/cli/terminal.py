"""Printing for commands: results to standard output, all else to standard error."""

import sys
from typing import TYPE_CHECKING

from fairtrial.text import printable

if TYPE_CHECKING:
    from fairtrial.runner.cli.live import LiveView


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def watcher() -> "LiveView":
    """Shows a command's progress and asks its questions. Its imports are too slow for `--help`."""
    from fairtrial.runner.cli.live import LiveView

    return LiveView()
