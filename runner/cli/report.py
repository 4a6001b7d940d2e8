from pathlib import Path
from typing import Annotated

import typer

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher

Sources = Annotated[
    list[Path],
    typer.Argument(metavar="RUN|TABLE...", help="Runs, tables, or other tools' results."),
]
Variants = Annotated[
    list[str] | None,
    typer.Option("--variants", "--variant", metavar="TEXT", help="Only these variants: a,b."),
]


@with_options(
    "baseline",
    "seed",
    "method",
    "margin",
    "gate",
    "gate_tol",
    "gate_cost",
    "gate_strict",
    "profile_out",
    "profile_model",
    "base_url",
    "max_cost",
    "yes",
)
def command(
    options: Given,
    sources: Sources,
    variants: Variants = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    latex: Annotated[
        bool, typer.Option("--latex", help="Print tables and methods for a paper.")
    ] = False,
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Break down by repository, category or tag.")
    ] = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Rank the variants, with tie groups.")
    ] = False,
    explain: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Have this model say why sessions differ.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write the page to this file.")] = None,
    plots: Annotated[Path | None, typer.Option(help="Also write SVG and PNG figures here.")] = None,
) -> None:
    """Report on runs, or on results made elsewhere.

    Example: fairtrial report runs/new --gate main.jsonl --html report.html
    """
    if json + markdown + latex > 1:
        raise InputError("choose one of --json, --markdown and --latex")
    if explain:
        options |= {"explain": explain, "watcher": watcher()}
    report = fairtrial.report(
        *sources, variants=variants or (), html=html, plots=plots, by=by, rank=rank, **options
    )
    for written in filter(None, [html, plots]):
        warn(f"wrote {written}")
    forms = [(report.json, json), (report.markdown, markdown), (report.latex, latex)]
    say(next((form for form, chosen in forms if chosen), report.text)())
    raise typer.Exit(report.exit_status)
