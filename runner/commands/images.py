"""Builds, pushes, lists and removes the Docker images that tasks run in."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Literal

from fairtrial.errors import TaskError
from fairtrial.images import engine, eviction
from fairtrial.images.builder import Builder, runtime_layer
from fairtrial.images.docker_layers import BASE, DockerLayers
from fairtrial.images.environment import Image
from fairtrial.images.layers import Layer
from fairtrial.images.registry import NotPublished, RegistryLayers, published_name
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.mirrors import Mirrors
from fairtrial.suites.task import Problem
from fairtrial.threads import Once, in_order, thread_count


@dataclass(frozen=True)
class Built:
    # A task, an outside agent, or `base`.
    subject: str
    # `present` is what the registry had already.
    state: Literal["ready", "pushed", "present", "bad"]
    # The image that a cluster needs, or for `bad`, the reason.
    detail: str
    as_of: str | None = None


class _Inventory(RegistryLayers):
    """Says what the registry has, without fetching it. With no registry, there is only the base."""

    def published(self, name: str) -> Image | None:
        if self.registry:
            ref = self.by_digest(name)
        else:
            ref = name if name == published_name(BASE, None) else None
        return Image(ref, ref) if ref else None


def base_image(config: ConfigFile = None, **options: Any) -> Image:
    """Makes the image that all others stand on, if it is missing."""
    with closing(_docker_images(Request.of(config, **options))) as images:
        return images.base()


def list_images(config: ConfigFile = None, **options: Any) -> list[Image]:
    """What fairtrial built or pulled, oldest first, each with the size that it adds."""
    return _docker_images(Request.of(config, **options)).listed()


def prune_images(config: ConfigFile = None, *, shared: bool = False, **options: Any) -> list[Image]:
    """Removes the tasks' images that are not in use, and with `shared`, the layers below them."""
    return eviction.prune_images(_docker_images(Request.of(config, **options)), shared_too=shared)


def build_images(
    config: ConfigFile = None, *, push: str | None = None, **options: Any
) -> Iterator[Built]:
    """Builds and screens each task's image and each outside agent's, yielding as it goes."""
    request = Request.of(config, **options | {"registry": None})
    outside = any(name.startswith("agent:") for name in request.options.variants.variants)
    problems, variants = request.problems, request.lineup.variants if outside else {}
    with ExitStack() as stack:
        build = _Build(request, push, stack)
        yield build.shared("base", BASE)
        for name, variant in variants.items():
            if variant.runtime:
                yield build.shared(name, runtime_layer(variant.runtime))
        for built in in_order(build.task, problems, thread_count(request.options.run.jobs)):
            yield from built


def _docker_images(request: Request) -> DockerLayers:
    return DockerLayers(request.options.sandbox.cache, request.options.sandbox.build_network)


class _Build:
    def __init__(self, request: Request, push: str | None, stack: ExitStack) -> None:
        self._local, setup = _docker_images(request), request.preparer_setup("docker")
        self._inventory = _Inventory(self._local, push)
        self._preparer = stack.enter_context(closing(Preparer(setup)))
        self._verifiers = setup.verifiers
        self._pushes = Once[str](capacity=1024)
        # This builder asks for a task's image just as a run on the cluster will.
        cache, image_map = request.options.sandbox.cache, request.options.sandbox.image_map
        mirrors = Mirrors(cache, setup.repo_url)
        self._as_on_a_cluster = Builder(self._inventory, mirrors, cache, image_map=image_map)

    def shared(self, subject: str, layer: Layer) -> Built:
        name = published_name(layer, self._inventory.registry)
        if self._inventory.registry and (found := self._inventory.published(name)):
            return Built(subject, "present", found.ref)
        try:
            image = self._local.base() if layer is BASE else self._preparer.builder.image(layer)
        except TaskError as error:
            return Built(subject, "bad", error.reason)
        return self._publish(subject, image.id, name)

    def task(self, problem: Problem) -> list[Built]:
        try:
            if not self._verifiers[problem.key.verifier].sandboxes_class().has_own_layers:
                return [self._task(problem)]
            with self._preparer.prepare(problem) as task:
                return [self.shared(problem.task.id, layer) for layer in task.sandboxes.layers]
        except TaskError as error:
            return [Built(problem.task.id, "bad", error.reason)]

    def _task(self, problem: Problem) -> Built:
        try:
            image = self._as_on_a_cluster.environment(
                problem.task, self._preparer.recipe(problem)
            ).image
        except NotPublished as missing:
            name = missing.name
        else:
            if self._inventory.registry:
                return Built(problem.task.id, "present", image)
            with self._preparer.prepare(problem):
                return Built(problem.task.id, "ready", image)
        with self._preparer.prepare(problem) as task:
            built = self._publish(problem.task.id, task.sandboxes.environment.image_id, name)
            return dataclasses.replace(built, as_of=task.sandboxes.recipe.as_of)

    def _publish(self, subject: str, image_id: str, name: str) -> Built:
        if self._inventory.registry:
            ref = self._pushes.get(name, lambda: self._inventory.push(image_id, name))
            return Built(subject, "pushed", ref)
        repository, tag = name.split(":")
        with engine.engine_errors(f"naming {name}"):
            self._local.api.tag(image_id, repository, tag)
        return Built(subject, "ready", name)
