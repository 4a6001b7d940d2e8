from fairtrial.images.environment import Image
from fairtrial.images.eviction import prune_images


class Store:
    """A real engine's images are shared with whoever else is using it."""

    def __init__(self, *tags):
        self.images = [Image(f"fairtrial:{tag}", tag) for tag in tags]

    def listed(self):
        return list(self.images)

    def remove(self, image):
        if "in-use" not in image.ref:
            self.images.remove(image)


def test_pruning_reports_what_went_and_spares_shared_layers_unless_asked():
    store = Store("base-1", "instance-1", "instance-in-use", "instance-2")
    assert [each.id for each in prune_images(store, shared_too=False)] == [
        "instance-2",
        "instance-1",
    ]
    assert [each.id for each in prune_images(store, shared_too=True)] == ["base-1"]
