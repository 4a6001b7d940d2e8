"""Writes results as rows, patches or traces."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TextIO

from fairtrial.errors import InputError
from fairtrial.runner.config.options import comma_list
from fairtrial.runner.report.atif import write_atif, write_atif_files
from fairtrial.runner.report.export import write_csv, write_jsonl, write_predictions
from fairtrial.runner.report.results import load


def export(
    *sources: Path | str,
    to: TextIO | Path | str,
    format: Literal["jsonl", "csv", "predictions", "atif"] = "jsonl",
    variants: str | Sequence[str] = (),
    trial: int | None = None,
) -> None:
    """Writes the results of runs or tables to an open text file.

    For `atif`, `to` may also be a folder, which gets a file of version 1 for each session.
    """
    if trial is not None and format != "predictions":
        raise InputError("--trial goes with --format predictions")
    if isinstance(to, (Path, str)) and format != "atif":
        raise InputError("--out goes with --format atif")
    results = load(*sources).only(comma_list(variants))
    if isinstance(to, (Path, str)):
        write_atif_files(results, Path(to))
    elif format == "predictions":
        write_predictions(results, to, trial)
    else:
        {"csv": write_csv, "jsonl": write_jsonl, "atif": write_atif}[format](results, to)
