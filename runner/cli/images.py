from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config.options import TaskOptions

command = typer.Typer(
    no_args_is_help=True,
    help="Build, push, list and remove the Docker images that tasks run in.\n\n"
    "Example: fairtrial images build --suite tasks.jsonl --push registry.example.com/team",
)


@command.command()
@with_options("build_network", "cache_dir")
def base(options: Given) -> None:
    """Make the image that all others stand on, and print its name.

    Example: fairtrial images base
    """
    say(fairtrial.base_image(**options).ref)


@command.command()
@with_options(
    TaskOptions,
    *("install", "test_cmd", "image", "recipes", "repo_url", "build_network", "as_of"),
    *("variants", "model", "plugin", "test_timeout", "memory", "cpus"),
    *("image_map", "allow", "max_disk", "jobs", "cache_dir"),
)
def build(
    options: Given,
    push: Annotated[
        str | None, typer.Option(metavar="REGISTRY", help="Push what this registry lacks.")
    ] = None,
) -> None:
    """Build and screen each task's image, and those of the outside agents in --variants.

    Prints `ready`, `pushed` or `present`, the task and its image; or `bad`, the task and why.

    Example: fairtrial images build --suite tasks.jsonl --push registry.example.com/team
    """
    any_bad = False
    for built in fairtrial.build_images(push=push, **options):
        any_bad |= (bad := built.state == "bad")
        detail = " ".join(built.detail.split()) + (f" as of {built.as_of}" if built.as_of else "")
        say(f"{built.state} {built.subject}{':' * bad} {detail}")
    raise typer.Exit(1 if any_bad else 0)


@command.command("list")
@with_options("cache_dir")
def list_images(options: Given) -> None:
    """List what fairtrial built or pulled, oldest first, with the size that each adds.

    Example: fairtrial images list
    """
    images = fairtrial.list_images(**options)
    for image in images:
        say(f"{image.size / 2**20:8.1f} MiB  {image.ref}")
    warn(f"{len(images)} images, {sum(image.size for image in images) / 2**30:.1f} GiB")


@command.command()
@with_options("cache_dir")
def prune(
    options: Given,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the layers that many tasks share.")
    ] = False,
) -> None:
    """Remove the tasks' images that fairtrial built or pulled, except those in use.

    Example: fairtrial images prune --all
    """
    removed = fairtrial.prune_images(shared=everything, **options)
    for image in removed:
        say(f"removed {image.ref}")
    warn(f"{len(removed)} images removed, {sum(each.size for each in removed) / 2**30:.1f} GiB")
