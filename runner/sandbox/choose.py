"""Which backend `--sandbox` means on this machine, and the image store that goes with it."""

from collections.abc import Callable

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.images import bubblewrap, engine
from fairtrial.images.layers import LayerStore
from fairtrial.runner.config.loading import cache_dir
from fairtrial.runner.config.options import Settings
from fairtrial.runner.sandbox.protocol import Backend


def choose_sandbox(settings: Settings, *, harmless: bool, say: Callable[[str], None]) -> str:
    """docker, kubernetes, local, or for `harmless` work alone, a plain `folder`."""
    if settings.sandbox in ("docker", "kubernetes"):
        return settings.sandbox
    if settings.sandbox == "auto":
        if settings.ray not in (None, "local"):
            return "docker"
        try:
            engine.connect()
        except InfrastructureError:
            say("No Docker engine answered, so sessions run locally.")
        else:
            return "docker"
    if bubblewrap.works():
        return "local"
    if not harmless:
        raise InputError(
            "there is no sandbox here: start Docker or Podman, or install bubblewrap 0.7 or later. "
            "Without one, only the built-in suites run, with the simulated model"
        )
    say("bubblewrap is not available either, so sessions run in plain temporary folders.")
    return "folder"


def open_backend(kind: str, settings: Settings, run_id: str) -> tuple[Backend, LayerStore]:
    if kind == "kubernetes":
        from fairtrial.runner.sandbox.kubernetes import kubernetes_backend

        return kubernetes_backend(settings, run_id)
    if kind == "docker":
        from fairtrial.images.docker_layers import DockerLayers
        from fairtrial.runner.sandbox.docker import DockerBackend

        store = DockerLayers(cache_dir(settings), settings.build_network)
        if not settings.registry:
            return DockerBackend(run_id), store
        from fairtrial.images.registry import RegistryLayers

        return DockerBackend(run_id), RegistryLayers(store, settings.registry)
    from fairtrial.images.local_layers import LocalLayers
    from fairtrial.runner.sandbox.local import LocalBackend

    return LocalBackend(isolated=kind == "local"), LocalLayers(cache_dir(settings))
