"""Printing for commands: results to standard output, all else to standard error."""

import sys

from fairtrial.text import printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
