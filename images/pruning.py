"""Removes fairtrial's images on request."""

from fairtrial.images.environment import Image
from fairtrial.images.eviction import is_shared
from fairtrial.images.layers import LayerStore


def prune_images(store: LayerStore, *, shared_too: bool) -> list[Image]:
    """Returns those that went. The store keeps any that a sandbox is using."""
    # Newest first, so that an image goes before the one that it stands on.
    wanted = [each for each in store.listed()[::-1] if shared_too or not is_shared(each.ref)]
    for image in wanted:
        store.remove(image)
    kept = {image.ref for image in store.listed()}
    return [image for image in wanted if image.ref not in kept]
