"""Layers as Docker images: run the script in a container, then commit it.

Unlike a Dockerfile's arguments, the host's proxy settings and credentials stay out of the history.
"""

import logging
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound
from filelock import FileLock
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from fairtrial.errors import InfrastructureError, Outage, TaskError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.images import debian, engine
from fairtrial.images.environment import WORKDIR, Image, ImageDefaults
from fairtrial.images.layers import (
    BUILD_DIR,
    BUILD_SECONDS,
    REPOSITORY,
    Layer,
    build_archive,
    raise_build_failure,
)
from fairtrial.images.ownership import OWNER_LABEL, make_temporary_folder, remove_folder, this_owner

PULL_ATTEMPTS = 5
BASE = Layer("base", None)
_NOT_THERE = re.compile(r"(?i)not found|manifest unknown|access denied|invalid reference")
_THROTTLED = r"(?i)\b429\b|too ?many ?requests"
_WORTH_WAITING = re.compile(rf"{_THROTTLED}|\b50[0234]\b|timeout|reset|EOF")
_log = logging.getLogger("fairtrial")


class DockerLayers:
    can_build = True

    def __init__(self, cache: Path, network: str | None = None) -> None:
        self.api = engine.connect()
        self._network = network or "default"
        self._cache = cache
        self._building: set[str] = set()
        self._closed = self._throttled = False
        self._layer_sizes: dict[str, dict[str, int]] = {}

    def find(self, layer: Layer) -> Image | None:
        return self._inspect(f"{REPOSITORY}:{layer.key}")

    def base(self) -> Image:
        if found := self.find(BASE):
            return found
        with FileLock(self._cache / "locks" / BASE.key):
            return self.find(BASE) or self._make_base()

    def _make_base(self) -> Image:
        source = os.environ.get("FAIRTRIAL_BASE_FROM", f"debian:{debian.RELEASE}-slim")
        try:
            parent = None if source == "debootstrap" else self._if_a_registry_answers(source)
            return self.build(BASE, parent) if parent else self._bootstrap()
        except TaskError as error:
            raise InfrastructureError(f"no base image: {error.reason}") from None

    def _if_a_registry_answers(self, ref: str) -> Image | None:
        try:
            return self._inspect(ref) or self._pull(ref, attempts=1)
        except InfrastructureError as error:
            if re.search(_THROTTLED, str(error)):
                raise
            _log.warning("No registry answered (%s), so debootstrap makes the base image.", error)
            return None

    def _bootstrap(self) -> Image:
        folder = make_temporary_folder()
        try:
            packed = debian.bootstrap(folder)
            with engine.engine_errors("importing the base image"):
                # Podman ignores a tag that is passed as a separate argument.
                self.api.import_image_from_file(str(packed), f"{REPOSITORY}:{BASE.key}")
        except InfrastructureError as error:
            raise InfrastructureError(f"no base image: {error}") from None
        finally:
            remove_folder(folder)
        return self._must_inspect(f"{REPOSITORY}:{BASE.key}")

    def build(self, layer: Layer, parent: Image) -> Image:
        if layer.dockerfile:
            name = f"{REPOSITORY}:{layer.key}"
            done = layer.dockerfile.build(name, engine.endpoint(self.api), self._network)
            if done.returncode:
                raise_build_failure(layer, done.returncode, done.stdout[-(2**20) :])
            return self._must_inspect(name)
        with build_archive(layer) as archive, engine.engine_errors(f"building {layer.key}"):
            # The time limit is inside the container, so it holds even if this process dies.
            run = ["timeout", "-s", "KILL", str(BUILD_SECONDS), "bash", f"{BUILD_DIR}/run.sh"]
            logs = {"Type": "json-file", "Config": {"max-size": "16m"}}
            host = {"NetworkMode": self._network, "LogConfig": logs, "Init": True}
            # The script is the command, because Docker's commit would keep an entry point.
            container = self._create(parent, Entrypoint=[""], Cmd=run, User="0", HostConfig=host)
            try:
                self.api.put_archive(container, "/", archive)
                self.api.start(container)
                status = self.api.wait(container, timeout=BUILD_SECONDS + 60)["StatusCode"]
                if self._closed:
                    raise InfrastructureError("the build was interrupted")
                if status:
                    raise_build_failure(layer, status, self.api.logs(container, tail=5000))
                self._commit(container, layer)
            finally:
                self._discard(container)
        return self._must_inspect(f"{REPOSITORY}:{layer.key}")

    def _commit(self, container: str, layer: Layer) -> None:
        changes = f'ENTRYPOINT []\nCMD ["bash"]\nLABEL {OWNER_LABEL}=""'
        target = {"container": container, "repo": REPOSITORY, "tag": layer.key, "changes": changes}
        # The SDK's own commit gives up after the client's timeout, which a large layer exceeds.
        url = f"{self.api.base_url}/v{self.api.api_version}/commit"
        self.api.post(url, params=target, json={}, timeout=BUILD_SECONDS).raise_for_status()

    def outside(self, ref: str, *, pull: bool = True) -> Image | None:
        # Under a pull limit, one refusal is enough to put a task off until later.
        attempts = 1 if self._throttled else PULL_ATTEMPTS
        return self._inspect(ref) or (self._pull(ref, attempts) if pull else None)

    def _pull(self, ref: str, attempts: int) -> Image:
        retrying = Retrying(
            retry=retry_if_exception(lambda error: bool(_WORTH_WAITING.search(str(error)))),
            stop=stop_after_attempt(attempts),
            wait=wait_random_exponential(max=30),
            reraise=True,
        )
        try:
            retrying(engine.follow, f"pulling {ref}", partial(self.api.pull, ref))
        except InfrastructureError as error:
            if _NOT_THERE.search(str(error)):
                raise TaskError("image", str(error)) from None
            self._throttled = bool(re.search(_THROTTLED, str(error)))
            if self._throttled:
                raise Outage(f"{error}; `docker login` or --image-map may help") from None
            if _WORTH_WAITING.search(str(error)):
                raise Outage(str(error)) from None
            raise
        self._throttled = False
        write_atomically(self._cache / "pulled" / digest(ref), ref.encode())
        return self._must_inspect(ref)

    def _pulls(self) -> dict[Path, str]:
        return {record: record.read_text() for record in self._cache.glob("pulled/[!.]*")}

    def checkout_in(self, image: Image) -> str | None:
        record = self._cache / "checkouts" / digest(image.id)
        if record.exists():
            return record.read_text() or None
        found = ""
        with engine.engine_errors(f"looking into {image.ref}"):
            named = self.api.inspect_image(image.id)["Config"].get("WorkingDir") or WORKDIR
            container = self._create(image, Cmd=["true"])
            try:
                for folder in (named.rstrip("/"), WORKDIR, "/app"):
                    with suppress(NotFound):
                        list(self.api.get_archive(container, f"{folder}/.git/HEAD")[0])
                        found = found or folder
            finally:
                self._discard(container)
        write_atomically(record, found.encode())
        return found or None

    def listed(self) -> list[Image]:
        with engine.engine_errors("listing images"):
            everything = sorted(self.api.images(), key=lambda each: each["Created"])
        # A pulled image is listed under the name that it was pulled by.
        pulled = {_short(ref): ref for ref in self._pulls().values()}
        ours = [
            (pulled.get(name, name), each["Id"])
            for each in everything
            for name in map(_short, (*(each["RepoTags"] or ()), *(each["RepoDigests"] or ())))
            if name.startswith(f"{REPOSITORY}:") or name in pulled
        ]
        theirs = {each["Id"] for each in everything if each["RepoTags"]} - {own for _, own in ours}
        counted = {layer for image_id in theirs for layer in self._layers_of(image_id)}
        images = []
        for ref, image_id in ours:
            layers = self._layers_of(image_id)
            images.append(Image(ref, image_id, sum(layers[k] for k in layers.keys() - counted)))
            counted |= layers.keys()
        return images

    def _layers_of(self, image_id: str) -> dict[str, int]:
        """Each layer's size, under a name that all the images which share the layer give it."""
        if image_id not in self._layer_sizes:
            name, sizes = "", {}
            with engine.engine_errors("listing images"), suppress(NotFound):
                for step in reversed(self.api.history(image_id)):
                    name = digest([name, step["Created"], step["CreatedBy"], step["Size"]])
                    sizes[name] = step["Size"]
            self._layer_sizes[image_id] = sizes
        return self._layer_sizes[image_id]

    def remove(self, image: Image) -> None:
        records = [path for path, ref in self._pulls().items() if _short(ref) == _short(image.ref)]
        if not (records or image.ref.startswith(f"{REPOSITORY}:")):
            return
        # The engine refuses to remove an image that a container uses, and then it stays.
        with engine.engine_errors(f"removing {image.ref}"), suppress(APIError):
            self.api.remove_image(image.ref)
            for record in records:
                record.unlink()
            label = {"label": f"{engine.RUNTIME_LABEL}={image.ref}"}
            for volume in self.api.volumes(label)["Volumes"] or ():
                self.api.remove_volume(volume["Name"])

    def close(self) -> None:
        self._closed = True
        for container in list(self._building):
            self._discard(container)

    def _create(self, image: Image, **config: Any) -> str:
        config |= {"Image": image.id, "Labels": {OWNER_LABEL: this_owner()}}
        container: str = self.api.create_container_from_config(config)["Id"]
        self._building.add(container)
        if self._closed:
            self._discard(container)
        return container

    def _discard(self, container: str) -> None:
        engine.remove_container(self.api, container)
        self._building.discard(container)

    def _inspect(self, ref: str) -> Image | None:
        with engine.engine_errors(f"looking for {ref}"):
            try:
                found = self.api.inspect_image(ref)
            except APIError as error:
                if error.is_client_error():
                    return None
                raise
        config = found.get("Config") or {}
        entrypoint = tuple(filter(None, config.get("Entrypoint") or ()))
        defaults = ImageDefaults(config.get("User", ""), config.get("WorkingDir", ""), entrypoint)
        return Image(ref, found["Id"], found["Size"], found["Architecture"], defaults)

    def _must_inspect(self, ref: str) -> Image:
        if (image := self._inspect(ref)) is None:
            raise InfrastructureError(f"{ref} vanished from the engine")
        return image


def _short(ref: str) -> str:
    """An image's name without the default registry and tag, which Podman spells out."""
    return ref.removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
