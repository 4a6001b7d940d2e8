from typing import Annotated

import typer

from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say
from fairtrial.runner.config.options import GROUPS, Settings


# It takes every option of `run`, so that one command line serves both.
@with_settings(*GROUPS)
def command(
    settings: Settings,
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
    from fairtrial.runner.commands.plan import plan

    say(plan(settings, detect))
