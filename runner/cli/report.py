from pathlib import Path
from typing import Annotated

import typer

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config.options import DECISIONS, Settings, comma_list

Sources = Annotated[
    list[Path],
    typer.Argument(metavar="RUN|TABLE...", help="Runs' folders, tables or official reports."),
]
Variants = Annotated[
    list[str] | None,
    typer.Option("--variants", "--variant", metavar="TEXT", help="Only these variants: a,b."),
]


@with_settings(DECISIONS, "baseline", "seed")
def command(
    settings: Settings,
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
    from fairtrial.runner.commands.report import conclude
    from fairtrial.runner.report.results import load

    if json and markdown:
        raise InputError("choose one of --json and --markdown")
    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html: {html} is not a page, and writing it would overwrite it")
    results = load(*sources).only(comma_list(variants))
    report = conclude(results, settings)
    if html:
        from fairtrial.runner.report.page import render_page

        write_output(html, render_page(results, report))
        warn(f"wrote {html}")
    if plots:
        from fairtrial.runner.report.figures import write_figures

        warn(f"wrote {', '.join(map(str, write_figures(report, plots)))}")
    say(report.json() if json else report.markdown() if markdown else report.text())
    raise typer.Exit(report.exit_status)
