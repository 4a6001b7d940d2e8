"""Keeps the images that fairtrial brought under `--max-disk`, and prunes them on request."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from fairtrial.images.environment import Environment, Image
from fairtrial.images.layers import LayerStore

# These layers are under many instances, so removing one frees nothing while any is left.
_SHARED = ("base", "toolchain", "python", "packages", "runtime", "tools")


class Eviction:
    def __init__(self, store: LayerStore, limit: int | None) -> None:
        self._store, self._limit = store, limit
        self._users: Counter[str] = Counter()
        self._last_use: dict[str, int] = {}
        self._clock = count(1)
        self._evicted: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def using(self, environment: Environment) -> Iterator[bool]:
        """Holds the environment's images in place. Yields whether they are still there."""
        refs = _refs(environment)
        with self._lock:
            self._users.update(refs)
            present = self._evicted.isdisjoint(refs)
        try:
            yield present
        finally:
            with self._lock:
                self._users.subtract(refs)
                self._last_use |= dict.fromkeys(refs, next(self._clock))

    def admit(self, environment: Environment) -> None:
        """Make room for a new environment, from the images that were used longest ago."""
        if self._limit is None:
            return
        with self._lock:
            self._evicted -= set(refs := _refs(environment))
            self._last_use |= dict.fromkeys(refs, next(self._clock))
            # Newest first among equals, so that a sealed image goes before the one under it.
            images = self._store.listed()[::-1]
            excess = sum(image.size for image in images) - self._limit
            for image in sorted(images, key=lambda each: self._last_use.get(each.ref, 0)):
                if excess <= 0:
                    break
                if not (self._users[image.ref] or image.ref in refs or is_shared(image.ref)):
                    self._store.remove(image)
                    self._evicted.add(image.ref)
                    excess -= image.size


def prune_images(store: LayerStore, *, shared_too: bool) -> list[Image]:
    """Returns the images that were removed. Those that a sandbox is using stay."""
    # Newest first, so that an image is removed before its parent.
    wanted = [each for each in store.listed()[::-1] if shared_too or not is_shared(each.ref)]
    for image in wanted:
        store.remove(image)
    kept = {image.ref for image in store.listed()}
    return [image for image in wanted if image.ref not in kept]


def is_shared(ref: str) -> bool:
    return ref.replace(":", "/").rpartition("/")[2].partition("-")[0] in _SHARED


def _refs(environment: Environment) -> list[str]:
    return [environment.image, *([environment.source.ref] if environment.source else [])]
