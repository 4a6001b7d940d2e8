"""Builds and screens a suite's images ahead of a run, and pushes those that pass."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from fairtrial.errors import TaskError
from fairtrial.images import engine
from fairtrial.images.builder import runtime_layer
from fairtrial.images.docker_layers import BASE, DockerLayers
from fairtrial.images.environment import Image, RuntimeRecipe
from fairtrial.images.layers import Layer
from fairtrial.images.registry import NotPublished, RegistryLayers, published_name
from fairtrial.runner.commands.selection import select_problems
from fairtrial.runner.config.loading import cache_dir
from fairtrial.runner.config.options import Settings
from fairtrial.runner.worker.bench import Bench
from fairtrial.runner.worker.screen import Screen
from fairtrial.suites.task import Problem
from fairtrial.threads import Once, in_order, usable_cpus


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


def build_images(settings: Settings, push: str | None = None) -> Iterator[Built]:
    problems, runtimes = select_problems(settings), _runtimes(settings)
    with ExitStack() as stack:
        build = _Build(dataclasses.replace(settings, registry=None), push, stack)
        yield build.shared("base", BASE)
        for name, recipe in runtimes.items():
            yield build.shared(name, runtime_layer(recipe))
        yield from in_order(build.task, problems, settings.jobs or usable_cpus() + 1)


def _runtimes(settings: Settings) -> dict[str, RuntimeRecipe]:
    from fairtrial.runner.driver.lineup import resolve_lineup

    if not any(name.startswith("agent:") for name in settings.variants):
        return {}
    variants = resolve_lineup(settings, need_keys=False).variants
    return {name: each.runtime for name, each in variants.items() if each.runtime}


class _Build:
    def __init__(self, settings: Settings, push: str | None, stack: ExitStack) -> None:
        self._local = DockerLayers(cache_dir(settings), settings.build_network)
        self._inventory = _Inventory(self._local, push)
        self._bench = stack.enter_context(Bench(settings, kind="docker"))
        self._screen = Screen(self._bench)
        self._pushes = Once[str](capacity=1024)
        # This one asks for a task's image just as a run on the cluster will.
        unlimited = dataclasses.replace(settings, max_disk=None)
        self._as_on_a_cluster = stack.enter_context(Bench(unlimited, kind="docker"))
        self._as_on_a_cluster.builder.store = self._inventory

    def shared(self, subject: str, layer: Layer) -> Built:
        name = published_name(layer, self._inventory.registry)
        if self._inventory.registry and (found := self._inventory.published(name)):
            return Built(subject, "present", found.ref)
        try:
            image = self._local.base() if layer is BASE else self._bench.builder.image(layer)
        except TaskError as error:
            return Built(subject, "bad", error.reason)
        return self._publish(subject, image.id, name)

    def task(self, problem: Problem) -> Built:
        try:
            return self._task(problem)
        except TaskError as error:
            return Built(problem.task.id, "bad", error.reason)

    def _task(self, problem: Problem) -> Built:
        try:
            image = self._as_on_a_cluster.prepare(problem).image
        except NotPublished as missing:
            name = missing.name
        else:
            if self._inventory.registry:
                return Built(problem.task.id, "present", image)
            with self._screen.station(problem):
                return Built(problem.task.id, "ready", image)
        with self._screen.station(problem) as station:
            built = self._publish(problem.task.id, station.environment.image_id, name)
            return dataclasses.replace(built, as_of=station.recipe.as_of)

    def _publish(self, subject: str, image_id: str, name: str) -> Built:
        if self._inventory.registry:
            ref = self._pushes.get(name, lambda: self._inventory.push(image_id, name))
            return Built(subject, "pushed", ref)
        repository, tag = name.split(":")
        with engine.engine_errors(f"naming {name}"):
            self._local.api.tag(image_id, repository, tag)
        return Built(subject, "ready", name)
