"""Images as the cluster sees them. A pod is started from each, once, to learn what it is.

So the cluster's own pull secrets serve, and nothing needs the right to list nodes.
"""

from contextlib import closing

from fairtrial.images.environment import WORKDIR, Image
from fairtrial.images.registry import PublishedLayers
from fairtrial.runner.sandbox.kubernetes.pods import NoSuchImage, Pods
from fairtrial.runner.sandbox.kubernetes.sandbox import PodSandbox
from fairtrial.runner.sandbox.kubernetes.seal import small_pod
from fairtrial.threads import Once

_FIND_CHECKOUT = (
    f'for each in "$(readlink /proc/1/cwd)" {WORKDIR} /app; do '
    '[ ! -f "$each/.git/HEAD" ] || { printf %s "$each"; break; }; done'
)


class NodeLayers(PublishedLayers):
    def __init__(self, pods: Pods, registry: str | None) -> None:
        super().__init__(registry)
        self._pods = pods
        self._identities = Once[str](capacity=100_000)
        self._checkouts: dict[str, str] = {}

    def published(self, name: str) -> Image | None:
        try:
            identity = self._identify(name, "Always" if self.registry else "Never")
        except NoSuchImage:
            return None
        # The runtime may report the digest of a copy that it got from elsewhere.
        from_there = self.registry and identity.startswith(f"{name.rpartition(':')[0]}@")
        return Image(identity if from_there else name, identity.rpartition("@")[2])

    def outside(self, ref: str, *, pull: bool = True) -> Image | None:
        try:
            identity = self._identify(ref, "IfNotPresent" if pull else "Never")
        except NoSuchImage:
            if pull:
                raise
            return None
        return Image(ref, identity.rpartition("@")[2])

    def checkout_in(self, image: Image) -> str | None:
        return self._checkouts[image.ref] or None

    def _identify(self, ref: str, pull: str) -> str:
        def look() -> str:
            with closing(PodSandbox(self._pods, small_pod(ref, self._pods), pull=pull)) as sandbox:
                self._checkouts[ref] = sandbox.query(_FIND_CHECKOUT).text
                identity = sandbox.pod["status"]["containerStatuses"][0]["imageID"]
                return str(identity).rpartition("://")[2]

        return self._identities.get((ref, pull), look)
