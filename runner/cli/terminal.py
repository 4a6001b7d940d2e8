"""Printing for commands: results to standard output, all else to standard error."""

import errno
import os
import sys
from typing import TYPE_CHECKING, TextIO

from fairtrial.credentials import without_secrets
from fairtrial.text import printable

if TYPE_CHECKING:
    from fairtrial.runner.cli.live import LiveView


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def warn(text: str) -> None:
    _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        # One write keeps the lines of different threads apart.
        print(printable(without_secrets(text)) + "\n", end="", file=stream, flush=True)
    except OSError as error:
        # The reader or the terminal has gone, which is no reason to end a run or change its status.
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def watcher() -> "LiveView":
    """Shows a command's progress and asks its questions. Its imports are too slow for `--help`."""
    from fairtrial.runner.cli.live import LiveView

    return LiveView()
