"""Reading cases and labelling sessions."""

from pathlib import Path
from typing import Annotated

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    Agent,
    Open,
    Root,
    browse,
    finish,
    open_suite,
    option,
)
from fairtrial.runner.cli.terminal import say, warn


def review(
    by: Annotated[str | None, option("Who reviews. Every record has this name.", "NAME")] = None,
    run: Annotated[
        list[Path] | None, option("A run to label. Default: all in the journal.", "DIR")
    ] = None,
    in_browser: Open = False,
    port: Annotated[int, option("By default, any free one.", "N", min=0, max=65535)] = 0,
    write_sheet: Annotated[Path | None, option("Write a CSV sheet instead.", "FILE")] = None,
    sessions: Annotated[int, option("In the sheet, for each judge.", "N", min=0)] = 40,
    read_sheet: Annotated[Path | None, option("Record a sheet's answers.", "FILE")] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Read cases and label sessions for the judges, on a page served on loopback or in a sheet.

    Example: fairtrial cases review --by "$USER" --open
    """

    def announce(address: str) -> None:
        say(address)
        warn("Whoever has this address can review as you. Press q there, or Ctrl-C here, to end.")
        if in_browser:
            browse(address)

    suite, runs = open_suite(root, agent), run or ()
    if write_sheet and read_sheet:
        raise InputError("give either --write-sheet or --read-sheet")
    if write_sheet:
        finish(fairtrial.cases.write_sheet(suite, write_sheet, runs, sessions))
    elif read_sheet:
        finish(fairtrial.cases.read_sheet(suite, read_sheet, by or "", runs))
    else:
        finish(fairtrial.cases.review(suite, by or "", runs, port, announce))
