"""Keeps the images that fairtrial brought under `--max-disk`, and prunes them on request."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

from fairtrial.images.environment import Image
from fairtrial.images.layers import LayerStore, layer_key

# These layers are under many instances, so removing one frees nothing while any is left.
_SHARED = ("base", "toolchain", "python", "packages", "runtime")
_current_task: ContextVar[str | None] = ContextVar("task", default=None)


class Eviction:
    """An image is held from before it is pulled or built until its task is done."""

    def __init__(self, store: LayerStore, limit: int | None) -> None:
        self._store, self._limit = store, limit
        # By an image's name: the tasks that need it, and when one of them last used it.
        self._owners: dict[str, set[str]] = defaultdict(set)
        self._last_use: dict[str, int] = {}
        self._clock = count(1)
        self._users: Counter[str] = Counter()
        self._unfinished: Collection[str] = ()
        self._evictions: Counter[str] = Counter()
        self._removing: set[str] = set()
        self._changed, self._choosing = threading.Condition(), threading.Lock()
        # Whether the images that are held are over the limit by themselves.
        self.crowded = False

    def hold(self, unfinished: Collection[str]) -> None:
        """Names the tasks that have sessions to come, in place of those named before."""
        self._unfinished = unfinished

    @contextmanager
    def using(self, task: str) -> Iterator[int]:
        """Holds the task's images. Yields how many of them have been removed so far."""
        with self._changed:
            self._users[task] += 1
            evictions = self._evictions[task]
        token = _current_task.set(task)
        try:
            yield evictions
        finally:
            _current_task.reset(token)
            with self._changed:
                self._users[task] -= 1

    def claim(self, name: str) -> None:
        """Called with a layer's key or an image's name, before the task in use looks for it."""
        if self._limit is not None and (task := _current_task.get()):
            with self._changed:
                self._changed.wait_for(lambda: name not in self._removing)
                self._owners[name].add(task)
                self._last_use[name] = next(self._clock)

    def make_room(self) -> None:
        """Removes the images that were asked for longest ago, until the rest fit."""
        if self._limit is None:
            return
        # What a removal frees is measured afterwards, since other images may keep its layers.
        tried: set[str] = set()
        while images := self._choose(self._limit, tried):
            try:
                for image in images:
                    self._store.remove(image)
            finally:
                with self._changed:
                    self._removing -= set(map(_name, images))
                    self._changed.notify_all()

    def _choose(self, limit: int, tried: set[str]) -> list[Image]:
        with self._choosing:
            leaving = self._removing.copy()
            # Newest first among equals, so that a sealed image goes before the one under it.
            images = [each for each in self._store.listed()[::-1] if _name(each) not in leaving]
            excess, chosen = sum(image.size for image in images) - limit, []
            with self._changed:
                free = [each for each in images if self._is_free(each) and each.ref not in tried]
                for image in sorted(free, key=lambda each: self._last_use.get(_name(each), 0)):
                    if excess <= 0:
                        break
                    chosen.append(image)
                    tried.add(image.ref)
                    self._removing.add(_name(image))
                    self._evictions.update(self._owners.pop(_name(image), ()))
                    excess -= image.size
                self.crowded = excess > 0
            return chosen

    def _is_free(self, image: Image) -> bool:
        owners = self._owners.get(_name(image), ())
        held = any(self._users[task] or task in self._unfinished for task in owners)
        return not (held or is_shared(image.ref))


def prune_images(store: LayerStore, *, shared_too: bool) -> list[Image]:
    """Returns the images that were removed. Those that a sandbox is using stay."""
    # Newest first, so that an image is removed before its parent.
    wanted = [each for each in store.listed()[::-1] if shared_too or not is_shared(each.ref)]
    for image in wanted:
        store.remove(image)
    kept = {image.ref for image in store.listed()}
    return [image for image in wanted if image.ref not in kept]


def is_shared(ref: str) -> bool:
    return (layer_key(ref) or "").partition("-")[0] in _SHARED


def _name(image: Image) -> str:
    return layer_key(image.ref) or image.ref
