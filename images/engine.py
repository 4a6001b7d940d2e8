"""Connects to a Docker engine, and reports its failures as the infrastructure's."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.errors import InfrastructureError, Outage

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
        raise Outage(f"{doing}: the Docker engine did not answer ({error})") from error


def connect() -> "APIClient":
    """The engine that the environment names, or else the default, rootless or Podman one."""
    return _shared_client(os.environ.get("DOCKER_HOST"))


@cache
def _shared_client(named_host: str | None) -> "APIClient":
    from fairtrial.images.transport import Bounded, OnePool

    api = _connect(named_host)
    adapter = api.get_adapter(api.base_url)
    if socket := getattr(adapter, "socket_path", None):
        adapter = OnePool(socket, api.timeout, max_pool_size=_CONNECTIONS)
        # A socket has no proxy, and the search for one would be repeated on every request.
        api.trust_env = False
    api.mount(api.base_url, Bounded(adapter, _SILENCES * api.timeout))
    return api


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
    adapter: Any = api.get_adapter(api.base_url)
    socket = getattr(adapter.inner, "socket_path", None)
    return f"unix://{socket}" if socket else api.base_url


def follow(doing: str, start: Callable[..., Iterable[dict[str, Any]]]) -> None:
    """Runs a pull or a push to its end. A failure midway shows only in its stream of events."""
    with engine_errors(doing):
        for event in start(stream=True, decode=True):
            if "error" in event:
                raise InfrastructureError(f"{doing}: {event['error']}")


def remove_container(api: "APIClient", container: str) -> None:
    from docker.errors import APIError

    with engine_errors("removing a container"):
        try:
            api.remove_container(container, force=True, v=True)
        except APIError as error:
            # It is gone already, or is being removed.
            if error.status_code not in (404, 409):
                raise
