from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher
from fairtrial.runner.config.options import EnvironmentOptions, SandboxOptions, TaskOptions


@with_options(
    TaskOptions,
    EnvironmentOptions,
    SandboxOptions,
    *("plugin", "test_timeout", "memory", "cpus", "jobs"),
)
def command(
    options: Given,
    repeat: Annotated[int, typer.Option(min=1, help="Run each check this many times.")] = 1,
) -> None:
    """Check that each task's reference passes and that doing nothing fails.

    Example: fairtrial selftest --cases my-tasks --repeat 3
    """
    any_bad = False
    for health in fairtrial.selftest(repeat=repeat, watcher=watcher(), **options):
        reason = f": {' '.join(health.reason.split())}" if health.reason else ""
        say(f"{health.state} {health.task}{reason}")
        if health.set_aside:
            warn(f"  set aside, since the reference never ran them: {list(health.set_aside)}")
        if health.loose_matches:
            warn(f"  matched only loosely: {list(health.loose_matches)}")
        any_bad |= health.state == "bad"
    raise typer.Exit(1 if any_bad else 0)
