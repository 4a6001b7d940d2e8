"""The other containers of a session, on a Docker network that leads nowhere else."""

import copy
import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images import engine
from fairtrial.text import last_line

if TYPE_CHECKING:
    from docker import APIClient

_POLL_SECONDS = 0.1
_PROCESSES, _MEMORY = 2048, 4 * 2**30
# Without this the bridge has an address, at which containers reach the host's own servers.
_NO_GATEWAY = {"com.docker.network.bridge.inhibit_ipv4": "true"}
# Names that the engine does not know are asked of this resolver, where nothing listens.
_NO_RESOLVER = {"Dns": ["127.0.0.1"]}


@dataclass(frozen=True)
class Service:
    # Its own name, and then its aliases.
    names: tuple[str, ...]
    image: str = ""
    command: list[str] | None = None
    entrypoint: list[str] | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None
    user: str = ""
    # The services that it waits for, each with Compose's name for the condition.
    needs: Mapping[str, str] = field(default_factory=dict)
    # These two are in the form of the engine's API.
    healthcheck: Mapping[str, Any] | None = None
    host_config: Mapping[str, Any] = field(default_factory=dict)
    shares_network_of: str = ""
    # Archives to unpack at the root, by the path that each one fills.
    copies: Mapping[str, bytes] = field(default_factory=dict)
    gpus: int = 0


class Sidecars:
    def __init__(
        self, api: "APIClient", labels: dict[str, str], main: Service, services: Sequence[Service]
    ) -> None:
        self._api, self._labels, self._main, self._services = api, labels, main, services
        self._name = f"fairtrial-{secrets.token_hex(8)}"
        self._containers: dict[str, str] = {}
        self._volumes: set[str] = set()
        with engine.engine_errors("making a session's network"):
            api.create_network(self._name, internal=True, options=_NO_GATEWAY, labels=labels)
            # What a sandbox needs in order to be the service `main`.
            self.host_config = self._host_config(main) | {"Aliases": main.names}

    def for_a_visitor(self) -> "Sidecars":
        """For a further sandbox, which reaches the services but is not one of them."""
        visitor = copy.copy(self)
        binds = [each for each in self.host_config.get("Binds", ()) if each.startswith("/")]
        visitor.host_config = self.host_config | {"Aliases": (), "Binds": binds}
        return visitor

    def start(self, sandbox: Any, deadline: float) -> None:
        """Returns once every service is running, and healthy if it has a check."""
        self._containers[self._main.names[0]] = sandbox.container
        with engine.engine_errors("starting the task's sidecars"):
            for service in self._services:
                for name, condition in service.needs.items():
                    self._await(name, condition, deadline)
                self._start(service)
            for service in self._services:
                name = service.names[0]
                self._await(name, self._main.needs.get(name, "service_healthy"), deadline)

    def run(self, service: str, command: str, user: str | None, seconds: float) -> None:
        with engine.engine_errors(f"running a command in {service}"):
            made = self._api.exec_create(
                self._containers[service], ["sh", "-c", command], user=user or ""
            )
            self._api.exec_start(made["Id"], detach=True)
            deadline = time.monotonic() + seconds
            while (
                self._api.exec_inspect(made["Id"])["ExitCode"] is None
                and time.monotonic() < deadline
            ):
                time.sleep(_POLL_SECONDS)

    @contextmanager
    def packed(self, service: str, path: str) -> Iterator[IO[bytes]]:
        """A tar file whose names start with the path's last part. Empty if that is missing."""
        from docker.errors import NotFound

        with tempfile.TemporaryFile() as file:
            with engine.engine_errors(f"reading {path} in {service}"), suppress(NotFound, KeyError):
                file.writelines(self._api.get_archive(self._containers[service], path)[0])
            file.write(bytes(10240))
            file.seek(0)
            yield file

    def close(self) -> None:
        """Whatever cannot be removed now is found by its label when the run ends."""
        with suppress(InfrastructureError), engine.engine_errors("removing a session's sidecars"):
            attached = self._api.containers(all=True, filters={"network": self._name})
            for container in {*self._containers.values(), *(each["Id"] for each in attached)}:
                engine.remove_container(self._api, container)
            for _ in range(50):
                if not self._api.inspect_network(self._name)["Containers"]:
                    break
                time.sleep(_POLL_SECONDS)
            self._api.remove_network(self._name)
            for volume in self._volumes:
                self._api.remove_volume(volume)

    def _host_config(self, service: Service) -> dict[str, Any]:
        binds = []
        for bind in service.host_config.get("Binds", ()):
            binds.append(bind if bind.startswith("/") else f"{self._name}-{bind}")
            if not bind.startswith("/"):
                self._volumes.add(volume := binds[-1].partition(":")[0])
                self._api.create_volume(volume, labels=self._labels)
        network = {"NetworkMode": self._name, **_NO_RESOLVER}
        if service.shares_network_of:
            network = {"NetworkMode": f"container:{self._containers[service.shares_network_of]}"}
        return {**service.host_config, **network, "Binds": binds}

    def _start(self, service: Service) -> None:
        logs = {"Type": "json-file", "Config": {"max-size": "1m"}}
        limits = {
            "PidsLimit": _PROCESSES,
            "Memory": _MEMORY,
            "LogConfig": logs,
            "CapDrop": ["NET_RAW"],
        }
        aliases = {"EndpointsConfig": {self._name: {"Aliases": service.names}}}
        config = {
            "Image": service.image,
            "Cmd": service.command,
            "Entrypoint": service.entrypoint,
            "Env": [f"{name}={value}" for name, value in service.env.items()],
            "WorkingDir": service.workdir,
            "User": service.user,
            "Healthcheck": service.healthcheck,
            "Labels": self._labels,
            "HostConfig": limits | self._host_config(service),
            "NetworkingConfig": None if service.shares_network_of else aliases,
        }
        container = self._api.create_container_from_config(config)["Id"]
        self._containers[service.names[0]] = container
        for archive in service.copies.values():
            self._api.put_archive(container, "/", archive)
        self._api.start(container)

    def _await(self, name: str, condition: str, deadline: float) -> None:
        while True:
            state = self._api.inspect_container(self._containers[name])["State"]
            health = state.get("Health", {}).get("Status", "healthy")
            if not state["Running"] and not state["ExitCode"]:
                return
            if not state["Running"] or health == "unhealthy" or time.monotonic() > deadline:
                log = self._api.logs(self._containers[name], tail=200)
                cause = last_line(log.decode(errors="replace")) or health
                raise TaskError("healthcheck", f"its service {name} did not come up: {cause}", log)
            if condition != "service_completed_successfully" and (
                health == "healthy" or condition != "service_healthy"
            ):
                return
            time.sleep(_POLL_SECONDS)
