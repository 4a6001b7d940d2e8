import threading

from fairtrial.images.environment import Image
from fairtrial.images.eviction import Eviction


class Store:
    def __init__(self):
        self.images, self.removing, self.may_remove = {}, threading.Event(), threading.Event()
        self.may_remove.set()

    def listed(self):
        return list(self.images.values())

    def remove(self, image):
        self.removing.set()
        self.may_remove.wait()
        del self.images[image.ref]


def pull(eviction, store, task, ref=None):
    ref = ref or f"acme/{task}:1"
    with eviction.using(task):
        eviction.claim(ref)
        store.images[ref] = Image(ref, ref, size=10)
        eviction.make_room()


def test_an_image_is_held_from_before_its_pull_until_its_task_is_done():
    eviction = Eviction(store := Store(), limit=20)
    pull(eviction, store, "done", "acme/base:base")
    pull(eviction, store, "waiting")
    eviction.hold({"waiting"})
    with eviction.using("building"):
        eviction.claim("acme/building:1")
        store.images["acme/building:1"] = Image("acme/building:1", "id", size=10)
        pull(eviction, store, "new")
    assert list(store.images) == ["acme/waiting:1", "acme/building:1", "acme/new:1"]
    assert eviction.crowded
    with eviction.using("done") as evictions, eviction.using("waiting") as none:
        assert (evictions, none) == (1, 0)


def test_a_slow_removal_holds_up_only_whoever_wants_that_image():
    eviction = Eviction(store := Store(), limit=10)
    pull(eviction, store, "old")
    store.may_remove.clear()
    evicting = threading.Thread(target=pull, args=[eviction, store, "new"])
    evicting.start()
    store.removing.wait()
    with eviction.using("new"):
        eviction.claim("acme/new:1")
    again = threading.Thread(target=pull, args=[eviction, store, "old"])
    again.start()
    store.may_remove.set()
    evicting.join()
    again.join()
    assert "acme/old:1" in store.images
