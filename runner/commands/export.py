"""Writes results as rows or as patches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TextIO

from fairtrial.errors import InputError
from fairtrial.runner.config.options import comma_list
from fairtrial.runner.report.export import write_csv, write_jsonl, write_predictions
from fairtrial.runner.report.results import load


def export(
    *sources: Path | str,
    to: TextIO,
    format: Literal["jsonl", "csv", "predictions"] = "jsonl",
    variants: str | Sequence[str] = (),
    trial: int | None = None,
) -> None:
    """Writes the results of runs or tables to an open text file."""
    if trial is not None and format != "predictions":
        raise InputError("--trial goes with --format predictions")
    results = load(*sources).only(comma_list(variants))
    if format == "predictions":
        write_predictions(results, to, trial)
    else:
        {"csv": write_csv, "jsonl": write_jsonl}[format](results, to)
