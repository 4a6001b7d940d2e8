"""Opens sandboxes as pods, once it has proven that a pod can be cut off from the network."""

import sys
from dataclasses import replace

from fairtrial.errors import InfrastructureError
from fairtrial.runner.sandbox.kubernetes.options import KubernetesOptions
from fairtrial.runner.sandbox.protocol import (
    Backend,
    BackendSetup,
    Capabilities,
    Sandbox,
    SandboxSpec,
)


class KubernetesBackend(Backend):
    capabilities = Capabilities(remote=True)
    table = KubernetesOptions
    # The cluster does the work, and pods that wait for room are what make it grow.
    opens_at_once = sys.maxsize

    def __init__(self, setup: BackendSetup) -> None:
        """Raises InputError if no pod can be cut off from the network on this cluster."""
        from fairtrial.runner.sandbox.kubernetes import node_layers, pods, seal

        self.pods = pods.Pods(setup.table, setup.run_id)
        try:
            self.images = node_layers.NodeLayers(self.pods, setup.options.registry)
            self._helper_image = self.pods.options.helper_image or self.images.base().ref
            self._seal = seal.prove_seal(self.pods, self._helper_image)
            self._version = self.pods.api.call("GET", "/version")["gitVersion"]
        except BaseException:
            self.pods.discard_all()
            raise
        self.capabilities = replace(self.capabilities, no_routes=self._seal == "link")

    def open(self, spec: SandboxSpec) -> Sandbox:
        from fairtrial.runner.sandbox.kubernetes.pods import NoSuchImage
        from fairtrial.runner.sandbox.kubernetes.sandbox import PodSandbox

        by_link = self._seal == "link" and not spec.network
        try:
            return PodSandbox(
                self.pods, spec, links_down_by=self._helper_image if by_link else None
            )
        except NoSuchImage as error:
            # It was there when the task was prepared, so another node or another try may have it.
            raise InfrastructureError(error.reason) from None

    def describe(self) -> dict[str, str]:
        return {
            "backend": "kubernetes",
            "version": self._version,
            "security": self.pods.options.runtime_class or "default runtime",
            "network": self._seal,
        }

    def reap(self) -> None:
        self.pods.reap()
