"""Builds and screens a suite's images ahead of a run, and pushes those that pass."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Literal

from fairtrial.images import engine
from fairtrial.images.builder import runtime_layer
from fairtrial.images.docker_layers import BASE, DockerLayers
from fairtrial.images.environment import Image, RuntimeRecipe
from fairtrial.images.layers import Layer
from fairtrial.images.registry import RegistryLayers, published_name
from fairtrial.runner.bench import Bench
from fairtrial.runner.config import cache_dir
from fairtrial.runner.once import Once
from fairtrial.runner.screen import Screen
from fairtrial.runner.selection import select_problems
from fairtrial.runner.settings import Settings
from fairtrial.runner.threads import in_order, usable_cpus
from fairtrial.suites.errors import TaskError
from fairtrial.suites.tasks import Problem


@dataclass(frozen=True)
class Built:
    # A task, an outside agent, or `base`.
    subject: str
    # `present` is what the registry had already.
    state: Literal["ready", "pushed", "present", "bad"]
    # The image that a cluster needs, or for `bad`, the reason.
    detail: str


class _RememberingLayers(DockerLayers):
    """The builder hands back images, and their names in a registry come from their layers."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(cache_dir(settings), settings.build_network)
        self.layers: dict[str, Layer] = {}

    def find(self, layer: Layer) -> Image | None:
        self.layers[layer.key] = layer
        return super().find(layer)


def build_images(settings: Settings, push: str | None = None) -> Iterator[Built]:
    problems, runtimes = select_problems(settings), _runtimes(settings)
    with ExitStack() as stack:
        build = _Build(dataclasses.replace(settings, registry=None), push, stack)
        yield build.shared("base", BASE)
        for name, recipe in runtimes.items():
            yield build.shared(name, runtime_layer(recipe))
        yield from in_order(build.task, problems, settings.jobs or usable_cpus() + 1)


def _runtimes(settings: Settings) -> dict[str, RuntimeRecipe]:
    from fairtrial.runner.agent.variants import resolve_lineup

    if not any(name.startswith("agent:") for name in settings.variants):
        return {}
    variants = resolve_lineup(settings, need_keys=False).variants
    return {name: each.runtime for name, each in variants.items() if each.runtime}


class _Build:
    def __init__(self, settings: Settings, push: str | None, stack: ExitStack) -> None:
        self._local = _RememberingLayers(settings)
        self._registry = RegistryLayers(self._local, push, pull=False) if push else None
        self._bench = stack.enter_context(Bench(settings, kind="docker"))
        self._bench.builder.store = self._local
        self._pushes = Once[str](capacity=1024)
        self._screen, self._in_registry = Screen(self._bench), None
        if self._registry:
            # It finds a task's image just as a run on the cluster will.
            looking = stack.enter_context(
                Bench(dataclasses.replace(settings, max_disk=None), kind="docker")
            )
            looking.builder.store = self._registry
            self._in_registry = Screen(looking)

    def shared(self, subject: str, layer: Layer) -> Built:
        if self._registry and (
            found := self._registry.published(published_name(layer, self._registry.registry))
        ):
            return Built(subject, "present", found.ref)
        try:
            image = self._local.base() if layer is BASE else self._bench.builder.image(layer)
        except TaskError as error:
            return Built(subject, "bad", error.reason)
        return self._publish(subject, image, layer)

    def task(self, problem: Problem) -> Built:
        task = problem.task.id
        if self._in_registry:
            with suppress(TaskError), self._in_registry.station(problem, whole=False) as station:
                return Built(task, "present", station.environment.image)
        try:
            with self._screen.station(problem) as station:
                environment = station.environment
                layer = self._local.layers[environment.image.rpartition(":")[2]]
                # A cluster takes someone else's image as it is, and seals it in each sandbox.
                if layer.kind in ("prebuilt", "tools") and isinstance(layer.parent, Image):
                    return Built(task, "ready", layer.parent.ref)
                return self._publish(task, Image(environment.image, environment.image_id), layer)
        except TaskError as error:
            return Built(task, "bad", error.reason)

    def _publish(self, subject: str, image: Image, layer: Layer) -> Built:
        if registry := self._registry:
            ref = self._pushes.get(layer.key, lambda: registry.push(image, layer))
            return Built(subject, "pushed", ref)
        if (name := published_name(layer, None)) != image.ref:
            with engine.engine_errors(f"naming {name}"):
                self._local.api.tag(image.id, *name.split(":"))
        return Built(subject, "ready", name)
