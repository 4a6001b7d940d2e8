"""Sandboxes as pods."""

from fairtrial.images.layers import LayerStore
from fairtrial.runner.config.options import Settings
from fairtrial.runner.sandbox.kubernetes.backend import KubernetesBackend
from fairtrial.runner.sandbox.kubernetes.node_layers import NodeLayers
from fairtrial.runner.sandbox.kubernetes.options import kubernetes_options
from fairtrial.runner.sandbox.kubernetes.pods import Pods
from fairtrial.runner.sandbox.protocol import Backend


def kubernetes_backend(settings: Settings, run_id: str) -> tuple[Backend, LayerStore]:
    """Raises InputError if no pod can be cut off from the network on this cluster."""
    pods = Pods(kubernetes_options(settings), run_id)
    try:
        store = NodeLayers(pods, settings.registry)
        return KubernetesBackend(pods, pods.options.helper_image or store.base().ref), store
    except BaseException:
        pods.discard_all()
        raise
