from datetime import datetime
from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher
from fairtrial.runner.config.options import TaskOptions


@with_options(TaskOptions, "plugin", "repo_url", "cache_dir")
def command(
    options: Given,
    text_only: Annotated[bool, typer.Option("--text-only", help="Skip the repositories.")] = False,
    cutoff: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="Flag tasks from before this day: 2025-01-31.",
        ),
    ] = None,
) -> None:
    """Look for tasks that give their answer away, or are unfair. Needs no model or container.

    Exits 1 if it finds one, and otherwise 3 if something could not be checked.

    Example: fairtrial audit --suite tasks.jsonl --cutoff 2025-01-31
    """
    day, status = cutoff.date() if cutoff else None, 0
    for finding in fairtrial.audit(text_only=text_only, cutoff=day, watcher=watcher(), **options):
        problem = " ".join(finding.problem.split())
        checked = finding.kind != "unchecked"
        (say if checked else warn)(f"{finding.kind} {finding.task}: {problem}")
        status = 1 if checked else status or 3
    raise typer.Exit(status)
