from pathlib import Path
from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn


@with_options("plugin")
def command(
    options: Given,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Runs, sessions or trace files; by default .fairtrial/runs."),
    ] = None,
    grader: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The graders; by default all.")
    ] = None,
) -> None:
    """Score recorded traces with graders that need no model.

    Example: fairtrial traces .fairtrial/runs --grader finished,no-loops
    """
    for name, scores in fairtrial.grade_traces(paths or (), grader or (), **options).items():
        mean = "-" if scores.mean is None else f"{scores.mean:.2f}"
        say(f"{name}: mean {mean} over {len(scores.sessions)} sessions")
        for scored in scores.lowest:
            say(f"  {scored.score:.2f}  {scored.session}\n        {scored.task_text[:72]}")
        if scores.skipped:
            session, error = next(iter(scores.skipped.items()))
            warn(f"{name} raised on {len(scores.skipped)} sessions, first {session}: {error}")
