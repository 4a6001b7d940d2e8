"""What a run has to pull, for its plan."""

from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean

from fairtrial.errors import FairtrialError
from fairtrial.images import official
from fairtrial.images.dockerfile import ImageMap
from fairtrial.images.environment import Image
from fairtrial.runner.commands.request import Request
from fairtrial.suites.task import Task
from fairtrial.text import count

# Docker Hub allows this many pulls in six hours without an account.
_HUB_ALLOWANCE = 100
# The range of sizes that is assumed of a benchmark's image, until one is at hand.
_ASSUMED_GB = (1, 4)


def describe_pulls(request: Request) -> Iterator[str]:
    sandbox = request.options.sandbox
    mapped = ImageMap(sandbox.image_map)
    named = (_image_names(request, problem.task) for problem in request.problems)
    images = {tuple(map(mapped, names)) for names in named if names}
    if sandbox.sandbox == "local" or not images:
        return
    at_hand = _at_hand(request, images)
    if not (missing := images - at_hand.keys()):
        return
    sizes = [fmean(image.size for image in at_hand.values()) / 1e9] if at_hand else _ASSUMED_GB
    disk = " to ".join(f"{size * len(missing):,.0f}" for size in sizes)
    limit = "" if sandbox.max_disk else "; --max-disk removes each when its task is done"
    yield f"Images: {count(len(missing), 'pull')}, and roughly {disk} GB before sharing{limit}."
    if sum(map(_is_on_docker_hub, (names[0] for names in missing))) > _HUB_ALLOWANCE:
        yield (
            "Docker Hub limits pulls, and the run then waits (see --max-wait). "
            "`docker login` raises the limit, and --image-map names a mirror."
        )


def _image_names(request: Request, task: Task) -> list[str]:
    recipe = request.recipes.for_task(task)
    if named := (recipe.image or "").replace("{instance_id}", task.id.lower()) or task.image:
        return [named]
    pulled = not (recipe.builds or request.options.environment.repo_url)
    return official.official_names(task) if pulled and official.is_published(task) else []


def _at_hand(request: Request, images: set[tuple[str, ...]]) -> dict[tuple[str, ...], Image]:
    """A plan needs no engine, and a cluster's nodes have images of their own."""
    from fairtrial.images.docker_layers import DockerLayers

    found, options = {}, request.options
    with suppress(FairtrialError):
        if options.run.ray in (None, "local") and options.sandbox.sandbox in ("auto", "docker"):
            store = DockerLayers(options.sandbox.cache)
            for names in images:
                if image := next(filter(None, (store.outside(n, pull=False) for n in names)), None):
                    found[names] = image
    return found


def _is_on_docker_hub(ref: str) -> bool:
    host, slash, _ = ref.partition("/")
    return not slash or host == "docker.io" or not ({".", ":"} & set(host) or host == "localhost")
