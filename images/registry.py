"""Layers that were built once, elsewhere, and are only fetched."""

import dataclasses
import re
from abc import abstractmethod
from functools import partial
from typing import NoReturn

from fairtrial.errors import InfrastructureError, InputError, TaskError
from fairtrial.images import engine
from fairtrial.images.docker_layers import BASE, DockerLayers
from fairtrial.images.environment import Image
from fairtrial.images.layers import REPOSITORY, Layer, LayerStore

NOT_THERE = re.compile(r"(?i)not found|(manifest|name) unknown|no such manifest")
_REGISTRY = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*")


class NotPublished(TaskError):
    name: str


def checked_registry(registry: str) -> str:
    if not _REGISTRY.fullmatch(registry := registry.strip().rstrip("/")):
        raise InputError(
            f"expected a registry such as registry.example.com:5000/team, not {registry!r}"
        )
    return registry


def published_name(layer: Layer, registry: str | None) -> str:
    """A task's name is given to the image that passed the screen, whichever date it is of."""
    tag = _portable(layer).key.replace("instance-", "screened-")
    return f"{registry + '/' if registry else ''}{REPOSITORY}:{tag}"


def _portable(layer: Layer) -> Layer:
    """Container runtimes disagree on an image's id, so an outside image is keyed by its name."""
    parent = layer.parent
    if isinstance(parent, Image):
        return dataclasses.replace(layer, parent=Image(parent.ref, parent.ref))
    return dataclasses.replace(layer, parent=parent and _portable(parent))


class PublishedLayers(LayerStore):
    can_build = False

    def __init__(self, registry: str | None) -> None:
        self.registry = registry and checked_registry(registry)

    @abstractmethod
    def published(self, name: str) -> Image | None: ...

    def find(self, layer: Layer) -> Image:
        """Raises NotPublished, since there is nothing else to try."""
        name = published_name(layer, self.registry)
        if image := self.published(name):
            return image
        remedy = f"`fairtrial images build --push {self.registry}`, given the same options"
        if not self.registry:
            remedy = "`fairtrial images build`; then load it on the nodes, or use --registry"
        reason = f"there is no image {name}. It is made by {remedy}"
        if layer is BASE:
            raise InputError(reason)
        missing = NotPublished("image", reason, reason.encode())
        missing.name = name
        raise missing

    def base(self) -> Image:
        return self.find(BASE)

    def build(self, layer: Layer, parent: Image) -> NoReturn:
        raise TaskError("image", f"the {layer.kind} layer cannot be built here")


class RegistryLayers(PublishedLayers):
    """A registry, reached through a Docker engine and with that engine's logins."""

    def __init__(self, local: DockerLayers, registry: str | None) -> None:
        super().__init__(registry)
        self._local = local
        self._pinned: dict[str, str] = {}

    def published(self, name: str) -> Image | None:
        ref = self.by_digest(name)
        return self._local.outside(ref) if ref else None

    def push(self, image_id: str, name: str) -> str:
        """Returns the reference by digest."""
        api = self._local.api
        repository, _, tag = name.rpartition(":")
        with engine.engine_errors(f"pushing {name}"):
            api.tag(image_id, repository, tag)
            try:
                engine.follow(f"pushing {name}", partial(api.push, repository, tag))
            finally:
                api.remove_image(name, noprune=True)
        if (ref := self.by_digest(name)) is None:
            raise InfrastructureError(f"{name} was pushed, yet the registry does not have it")
        return ref

    def by_digest(self, name: str) -> str | None:
        if name not in self._pinned:
            try:
                with engine.engine_errors(f"looking for {name}"):
                    digest = self._local.api.inspect_distribution(name)["Descriptor"]["digest"]
            except InfrastructureError as error:
                # A bare "Not Found" means that the engine lacks this request, not the image.
                if str(error) == f"looking for {name}: Not Found":
                    raise InputError(
                        "a registry needs Docker: this engine cannot search one"
                    ) from None
                if NOT_THERE.search(str(error)):
                    return None
                raise
            self._pinned[name] = f"{name.rpartition(':')[0]}@{digest}"
        return self._pinned[name]

    def outside(self, ref: str, *, pull: bool = True) -> Image | None:
        return self._local.outside(ref, pull=pull)

    def checkout_in(self, image: Image) -> str | None:
        return self._local.checkout_in(image)

    def listed(self) -> list[Image]:
        return self._local.listed()

    def remove(self, image: Image) -> None:
        self._local.remove(image)

    def close(self) -> None:
        self._local.close()
