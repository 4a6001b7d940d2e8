from typing import TYPE_CHECKING, Annotated

import typer

from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config import options as groups
from fairtrial.runner.config.options import Settings

if TYPE_CHECKING:
    from fairtrial.images.docker_layers import DockerLayers

command = typer.Typer(
    no_args_is_help=True,
    help="Build, push, list and remove the Docker images that tasks run in.\n\n"
    "Example: fairtrial images build --suite tasks.jsonl --push registry.example.com/team",
)


def _store(settings: Settings) -> "DockerLayers":
    from fairtrial.images.docker_layers import DockerLayers
    from fairtrial.runner.config.loading import cache_dir

    return DockerLayers(cache_dir(settings), settings.build_network)


@command.command()
@with_settings("build_network", "cache_dir")
def base(settings: Settings) -> None:
    """Make the image that all others stand on, and print its name.

    Example: fairtrial images base
    """
    from contextlib import closing

    with closing(_store(settings)) as store:
        say(store.base().ref)


@command.command()
@with_settings(
    groups.TASKS,
    *("install", "test_cmd", "image", "recipes", "repo_url", "build_network", "as_of"),
    *("variants", "model", "plugin", "test_timeout", "memory", "cpus"),
    *("max_disk", "jobs", "cache_dir"),
)
def build(
    settings: Settings,
    push: Annotated[
        str | None, typer.Option(metavar="REGISTRY", help="Push what this registry lacks.")
    ] = None,
) -> None:
    """Build and screen each task's image, and those of the outside agents in --variants.

    Prints `ready`, `pushed` or `present`, the task and its image; or `bad`, the task and why.

    Example: fairtrial images build --suite tasks.jsonl --push registry.example.com/team
    """
    from fairtrial.runner.commands.images import build_images

    any_bad = False
    for built in build_images(settings, push):
        any_bad |= (bad := built.state == "bad")
        detail = " ".join(built.detail.split()) + (f" as of {built.as_of}" if built.as_of else "")
        say(f"{built.state} {built.subject}{':' * bad} {detail}")
    raise typer.Exit(1 if any_bad else 0)


@command.command("list")
@with_settings("cache_dir")
def list_images(settings: Settings) -> None:
    """List what fairtrial built or pulled, oldest first, with the size that each adds.

    Example: fairtrial images list
    """
    images = _store(settings).listed()
    for image in images:
        say(f"{image.size / 2**20:8.1f} MiB  {image.ref}")
    warn(f"{len(images)} images, {sum(image.size for image in images) / 2**30:.1f} GiB")


@command.command()
@with_settings("cache_dir")
def prune(
    settings: Settings,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the layers that many tasks share.")
    ] = False,
) -> None:
    """Remove the tasks' images that fairtrial built or pulled, except those in use.

    Example: fairtrial images prune --all
    """
    from fairtrial.images.pruning import prune_images

    removed = prune_images(_store(settings), shared_too=everything)
    for image in removed:
        say(f"removed {image.ref}")
    warn(f"{len(removed)} images removed, {sum(each.size for each in removed) / 2**30:.1f} GiB")
