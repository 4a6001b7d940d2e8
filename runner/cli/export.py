import sys
from typing import Annotated, Literal

import typer

import fairtrial
from fairtrial.runner.cli.report import Sources, Variants


def command(
    sources: Sources,
    format: Annotated[
        Literal["jsonl", "csv", "predictions"], typer.Option(help="What to write.")
    ] = "jsonl",
    variants: Variants = None,
    trial: Annotated[int | None, typer.Option(help="Whose patches, for predictions.")] = None,
) -> None:
    """Write a run's rows, or its patches, to standard output.

    Example: fairtrial export runs/main --format jsonl > main.jsonl
    """
    fairtrial.export(*sources, to=sys.stdout, format=format, variants=variants or (), trial=trial)
