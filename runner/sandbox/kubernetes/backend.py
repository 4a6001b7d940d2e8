"""Opens sandboxes behind a seal that was proven first."""

import sys

from fairtrial.errors import InfrastructureError
from fairtrial.runner.sandbox.kubernetes.pods import NoSuchImage, Pods
from fairtrial.runner.sandbox.kubernetes.sandbox import PodSandbox
from fairtrial.runner.sandbox.kubernetes.seal import prove_seal
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxSpec


class KubernetesBackend:
    name = "kubernetes"
    # The cluster does the work, and a pod that waits for room is what makes it grow.
    opens_at_once = sys.maxsize

    def __init__(self, pods: Pods, helper_image: str) -> None:
        self.pods, self._helper_image = pods, helper_image
        self._seal = prove_seal(pods, helper_image)
        self._version = pods.api.call("GET", "/version")["gitVersion"]

    def open(self, spec: SandboxSpec) -> Sandbox:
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
            "backend": self.name,
            "version": self._version,
            "security": self.pods.options.runtime_class or "default runtime",
            "network": self._seal,
        }

    def reap(self) -> None:
        self.pods.reap()
