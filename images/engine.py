"""Finding a Docker engine, and telling its failures from everyone else's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.errors import InfrastructureError

if TYPE_CHECKING:
    from docker import APIClient

RUNTIME_LABEL = "fairtrial.runtime"
_CONNECTIONS = 512
_SILENCES = 5


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    from docker.errors import APIError, DockerException
    from urllib3.exceptions import HTTPError

    try:
        yield
    except APIError as error:
        raise InfrastructureError(f"{doing}: {error.explanation or error}") from error
    except (DockerException, HTTPError, OSError) as error:
        raise InfrastructureError(f"{doing}: the Docker engine did not answer ({error})") from error


def connect() -> "APIClient":
    """The engine that the environment names, or else the default, rootless or Podman one."""
    return _shared_client(os.environ.get("DOCKER_HOST"))


@cache
def _shared_client(named_host: str | None) -> "APIClient":
    api = _connect(named_host)
    _bound_every_wait(api)
    if endpoint(api).startswith("unix:"):
        # The SDK would search the environment for a proxy on every request, and keep a pool of
        # connections for each URL, so that hardly any was used twice.
        adapter: Any = api.get_adapter(api.base_url)
        api.trust_env, pool = False, adapter.get_connection(api.base_url)
        adapter.get_connection = lambda *_: pool
    return api


def _bound_every_wait(api: Any) -> None:
    """The SDK pulls, pushes and attaches with no timeout. Here a long silence ends those too."""
    send, longest = api.send, _SILENCES * api.timeout
    api.send = lambda request, **how: send(request, **how | {"timeout": how["timeout"] or longest})


def _connect(named_host: str | None) -> "APIClient":
    import docker

    timeout = int(os.environ.get("FAIRTRIAL_ENGINE_TIMEOUT", "120"))
    try:
        with engine_errors("connecting to Docker"):
            return docker.from_env(timeout=timeout, max_pool_size=_CONNECTIONS).api
    except InfrastructureError:
        runtime = Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"))
        others = [runtime / "docker.sock", runtime / "podman/podman.sock"]
        socket = next(filter(os.path.exists, others), None)
        if named_host or socket is None:
            raise
    with engine_errors(f"connecting to {socket}"):
        return docker.APIClient(f"unix://{socket}", timeout=timeout, max_pool_size=_CONNECTIONS)


def endpoint(api: "APIClient") -> str:
    socket = getattr(getattr(api, "_custom_adapter", None), "socket_path", None)
    return f"unix://{socket}" if socket else api.base_url


def remove_container(api: "APIClient", container: str) -> None:
    from docker.errors import APIError

    with engine_errors("removing a container"):
        try:
            api.remove_container(container, force=True, v=True)
        except APIError as error:
            # Gone already, or on its way.
            if error.status_code not in (404, 409):
                raise
