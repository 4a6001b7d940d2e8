import sys
from typing import Annotated, Literal

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.report import Sources, Variants
from fairtrial.runner.config.options import comma_list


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
    from fairtrial.runner.report.export import write_csv, write_jsonl, write_predictions
    from fairtrial.runner.report.results import load

    if trial is not None and format != "predictions":
        raise InputError("--trial goes with --format predictions")
    results = load(*sources).only(comma_list(variants))
    if format == "predictions":
        write_predictions(results, sys.stdout, trial)
    else:
        (write_csv if format == "csv" else write_jsonl)(results, sys.stdout)
