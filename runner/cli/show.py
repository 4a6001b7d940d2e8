from pathlib import Path
from typing import Annotated, Literal

import typer

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.report import Variants
from fairtrial.runner.cli.terminal import say
from fairtrial.runner.config.options import comma_list


def command(
    run: Annotated[Path, typer.Argument(help="A run, a table, or another tool's results.")],
    session: Annotated[str | None, typer.Argument(help="TASK/VARIANT/TRIAL, as listed.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="Only these tasks: a,b.")] = None,
    variants: Variants = None,
    outcome: Annotated[
        Literal["pass", "fail", "excluded"] | None, typer.Option(help="Only this outcome.")
    ] = None,
    shell: Annotated[
        bool, typer.Option("--shell", help="Open a fresh sandbox with the session's patch applied.")
    ] = False,
) -> None:
    """List a run's sessions, or print one's trace, patch and test log.

    Example: fairtrial show runs/new off-by-one/full/1
    """
    from fairtrial.runner.report.sessions import describe_session, find_session, list_sessions

    if shell and session is None:
        raise InputError("--shell needs a session: TASK/VARIANT/TRIAL")
    if shell and session:
        raise typer.Exit(fairtrial.open_shell(run, session))
    results = fairtrial.load(run).only(comma_list(variants))
    if session is None:
        say(list_sessions(results, comma_list(task), outcome) or "No session matches.")
    else:
        row = find_session(results, session)
        say(describe_session(row, results.artifacts(row)))
