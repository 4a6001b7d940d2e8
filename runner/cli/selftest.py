from typing import TYPE_CHECKING, Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher
from fairtrial.runner.config.options import EnvironmentOptions, SandboxOptions, TaskOptions

if TYPE_CHECKING:
    from fairtrial.runner.commands.selftest import TaskHealth
    from fairtrial.runner.commands.strength import Strength


@with_options(
    TaskOptions,
    EnvironmentOptions,
    SandboxOptions,
    *("plugin", "test_timeout", "memory", "cpus", "jobs"),
    *("base_url", "max_cost", "requests_per_minute", "yes"),
)
def command(
    options: Given,
    repeat: Annotated[int, typer.Option(min=1, help="Run each check this many times.")] = 1,
    strength: Annotated[
        int, typer.Option(min=0, metavar="N", help="Grade N wrong versions of each reference.")
    ] = 0,
    model: Annotated[
        str | None, typer.Option(help="Have this model write half of the wrong versions.")
    ] = None,
) -> None:
    """Check that each task's reference passes and that doing nothing fails.

    Example: fairtrial selftest --cases my-tasks --repeat 3
    """
    any_bad = False
    asked = {"strength": strength, "model": model, **options}
    for health in fairtrial.selftest(repeat=repeat, watcher=watcher(), **asked):
        reason = f": {' '.join(health.reason.split())}" if health.reason else ""
        if health.strength:
            _say_strength(health, health.strength, with_model=bool(model))
            any_bad |= bool(health.strength.survivors)
        else:
            say(f"{health.state} {health.task}{reason}")
        if health.set_aside:
            warn(f"  set aside, since the reference never ran them: {list(health.set_aside)}")
        if health.loose_matches:
            warn(f"  matched only loosely: {list(health.loose_matches)}")
        any_bad |= health.state == "bad"
    raise typer.Exit(1 if any_bad else 0)


def _say_strength(health: "TaskHealth", strength: "Strength", *, with_model: bool) -> None:
    tried = f"{strength.tried}" + f" ({strength.by_model} by the model)" * with_model
    if not strength.tried:
        say(f"{health.state} {health.task}: no wrong version could be made")
    elif not strength.survivors:
        say(f"{health.state} {health.task}: no survivor in {tried}")
    for survivor in strength.survivors:
        count = f"{len(strength.survivors)} of {tried} survived"
        say(f"weak {health.task}: passes with {survivor.how}; {count}")
        for line in survivor.diff.splitlines():
            say(f"  {line}")
