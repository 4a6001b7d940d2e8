import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import fairtrial
from fairtrial.runner.cli.report import Sources, Variants


def command(
    sources: Sources,
    format: Annotated[
        Literal["jsonl", "csv", "predictions", "atif"], typer.Option(help="What to write.")
    ] = "jsonl",
    variants: Variants = None,
    trial: Annotated[int | None, typer.Option(help="Whose patches, for predictions.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="For atif: a folder for a file per session.")
    ] = None,
) -> None:
    """Write a run's rows, patches or traces to standard output.

    Example: fairtrial export runs/main --format jsonl > main.jsonl
    """
    to = out or sys.stdout
    fairtrial.export(*sources, to=to, format=format, variants=variants or (), trial=trial)
