from typing import Annotated

import typer

from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config import options as groups
from fairtrial.runner.config.options import Settings


@with_settings(
    groups.TASKS,
    groups.ENVIRONMENT,
    *("plugin", "test_timeout", "memory", "cpus", "max_disk", "jobs", "sandbox", "cache_dir"),
)
def command(
    settings: Settings,
    repeat: Annotated[int, typer.Option(min=1, help="Run each check this many times.")] = 1,
) -> None:
    """Check that each task's reference passes and that doing nothing fails.

    Example: fairtrial selftest --cases my-tasks --repeat 3
    """
    import dataclasses

    from fairtrial.runner.commands.selftest import selftest

    any_bad = False
    # A failure that is remembered from an earlier build is no answer to a selftest.
    for health in selftest(dataclasses.replace(settings, retry_excluded=True), repeat, warn):
        reason = f": {' '.join(health.reason.split())}" if health.reason else ""
        say(f"{health.state} {health.task}{reason}")
        if health.set_aside:
            warn(f"  set aside, since the reference never ran them: {list(health.set_aside)}")
        if health.loose_matches:
            warn(f"  matched only loosely: {list(health.loose_matches)}")
        any_bad |= health.state == "bad"
    raise typer.Exit(1 if any_bad else 0)
