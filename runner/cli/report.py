from pathlib import Path
from typing import Annotated

import typer

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn

Sources = Annotated[
    list[Path],
    typer.Argument(metavar="RUN|TABLE...", help="Runs' folders, tables or official reports."),
]
Variants = Annotated[
    list[str] | None,
    typer.Option("--variants", "--variant", metavar="TEXT", help="Only these variants: a,b."),
]


@with_options(
    "baseline",
    "seed",
    "method",
    "gate",
    "gate_tol",
    "gate_cost",
    "gate_strict",
    "profile_out",
    "profile_model",
)
def command(
    options: Given,
    sources: Sources,
    variants: Variants = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write the page to this file.")] = None,
    plots: Annotated[Path | None, typer.Option(help="Also write SVG and PNG figures here.")] = None,
) -> None:
    """Report on runs, or on results made elsewhere.

    Example: fairtrial report runs/new --gate main.jsonl --html report.html
    """
    if json and markdown:
        raise InputError("choose one of --json and --markdown")
    report = fairtrial.report(*sources, variants=variants or (), html=html, plots=plots, **options)
    for written in filter(None, [html, plots]):
        warn(f"wrote {written}")
    say(report.json() if json else report.markdown() if markdown else report.text())
    raise typer.Exit(report.exit_status)
