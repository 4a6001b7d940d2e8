from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say
from fairtrial.runner.config.options import GROUPS


# It takes every option of `run`, so that one command line serves both.
@with_options(*GROUPS.values())
def command(
    options: Given,
    detect: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS", help="Give the tasks and trials that this difference needs."
        ),
    ] = None,
) -> None:
    """Show a run's sessions, worst-case cost and smallest detectable effect, and run nothing.

    Example: fairtrial plan --model sim --variants ablate --detect 10
    """
    say(fairtrial.plan(detect=detect, **options))
