"""Sandboxes as Docker containers whose first process is the held shell.

That saves an exec per container. The shell reaps orphans, nothing inside can kill it by signal,
and it ends, with the container, as soon as the driver's socket closes.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images import engine
from fairtrial.images.docker_layers import DockerLayers
from fairtrial.images.environment import Runtime
from fairtrial.images.ownership import (
    OWNER_LABEL,
    RUN_LABEL,
    is_abandoned,
    remove_abandoned_folders,
    this_owner,
)
from fairtrial.images.registry import RegistryLayers
from fairtrial.runner.sandbox.disk_watch import DiskWatch
from fairtrial.runner.sandbox.docker_stream import DockerStream
from fairtrial.runner.sandbox.docker_volumes import runtime_volume
from fairtrial.runner.sandbox.protocol import (
    MAX_PROCESSES,
    OPENS_PER_CPU,
    SCRATCH_BYTES,
    Backend,
    BackendSetup,
    Capabilities,
    Sandbox,
    SandboxSpec,
    SandboxWrecked,
    Stream,
)
from fairtrial.runner.sandbox.shell import (
    HUNG_UP,
    KILLED,
    SANDBOX_ENV,
    SCRATCH_DIR,
    ShellSandbox,
    memory_limit,
    shell_argv,
    stream_argv,
)
from fairtrial.runner.sandbox.sidecars import Service, Sidecars
from fairtrial.threads import in_order

# What tests that expect to be root need in order to handle files and users.
CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"]
# Docker's defaults, but for raw sockets and device files.
ADMINISTRATORS = [
    *CAPABILITIES,
    "AUDIT_WRITE",
    "FSETID",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETPCAP",
    "SYS_CHROOT",
]
_NAME_LOOPBACK = "[ -s /etc/hosts ] || printf '127.0.0.1 localhost sandbox\\n' >/etc/hosts"
_EXIT_SECONDS = 2


class DockerSandbox(ShellSandbox):
    def __init__(self, backend: "DockerBackend", container: str, workdir: str) -> None:
        self._backend, self._api, self.container = backend, backend.api, container
        super().__init__(workdir, self._attach())

    def _attach(self) -> Stream:
        wanted = {"stdin": 1, "stdout": 1, "stream": 1}
        return DockerStream(self._api.attach_socket(self.container, wanted))

    def _restart_shell(self, *, hung: bool) -> Stream:
        from docker.errors import APIError

        with engine.engine_errors("the sandbox was lost"):
            if hung:
                self._api.stop(self.container, timeout=0)
            self._shell.close()
            self._api.wait(self.container, timeout=self._api.timeout)
            state = self._api.inspect_container(self.container)["State"]
            from_outside = state["ExitCode"] in (KILLED, HUNG_UP) and not state["OOMKilled"]
            if state["Status"] != "exited" or (from_outside and not hung):
                raise InfrastructureError("the sandbox was stopped or removed from outside")
            try:
                self._shell = self._attach()
                self._api.start(self.container)
            except APIError as error:
                self._shell.close()
                if "executable file not found" in str(error):
                    raise SandboxWrecked("the sandbox's shell was deleted") from None
                raise
            return self._shell

    def stream(self, command: str) -> Stream:
        with engine.engine_errors("starting a stream"):
            argv = stream_argv(command, self.workdir)
            process = self._api.exec_create(self.container, argv, stdin=True)
            stream = DockerStream(self._api.exec_start(process["Id"], socket=True))
            stream.send(b"\n")
            return stream

    def close(self) -> None:
        self._shell.close()
        self._backend.discard(self.container)


class DockerBackend(Backend):
    capabilities = Capabilities(compose=True)

    def __init__(self, setup: BackendSetup) -> None:
        options, self.api = setup.options, engine.connect()
        built = DockerLayers(options.cache, options.build_network)
        self.images = RegistryLayers(built, options.registry) if options.registry else built
        self._labels = {RUN_LABEL: setup.run_id, OWNER_LABEL: this_owner()}
        self._removals = ThreadPoolExecutor(8, "remove")
        self._volumes: dict[Runtime, str] = {}
        self._volumes_lock, self._has_networks = threading.Lock(), False
        with engine.engine_errors("asking the engine about itself"):
            self._info = self.api.info()
        self.opens_at_once = OPENS_PER_CPU * self._info["NCPU"]
        self.has_gpus = "nvidia" in (self._info.get("Runtimes") or ())
        self._sandboxes: dict[str, DockerSandbox] = {}
        self._disk_watch = DiskWatch(Path(self._info["DockerRootDir"]), self._written)

    @classmethod
    def unavailable(cls) -> str | None:
        try:
            engine.connect()
        except InfrastructureError:
            return "No Docker engine answered, so sessions run locally."
        return None

    def open(self, spec: SandboxSpec) -> Sandbox:
        from docker.errors import APIError

        with engine.engine_errors("opening a sandbox"):
            container = self.api.create_container_from_config(self._config(spec))["Id"]
            try:
                sandbox = DockerSandbox(self, container, spec.workdir)
                self.api.start(container)
            except BaseException as error:
                self.discard(container)
                if isinstance(error, APIError) and "executable file not found" in str(error):
                    raise TaskError("image", f"{spec.image} has no bash") from None
                raise
        self._sandboxes[container] = sandbox
        sandbox.check_started(":" if spec.network else _NAME_LOOPBACK)
        return sandbox

    def _config(self, spec: SandboxSpec) -> dict[str, Any]:
        mounts = [
            {"Type": "volume", "Source": self._volume(each), "Target": each.path, "ReadOnly": True}
            for each in spec.runtimes
        ]
        cpus = min(spec.cpus, self._info["NCPU"])
        own = dict(spec.host_config)
        aliases, joined = own.pop("Aliases", ()), own.get("NetworkMode")
        usual = ADMINISTRATORS if spec.administrable else CAPABILITIES
        own["CapAdd"] = [*usual, *own.get("CapAdd", ())]
        own["Tmpfs"] = own.get("Tmpfs", {}) | {SCRATCH_DIR: f"exec,mode=1777,size={SCRATCH_BYTES}"}
        if spec.gpus:
            own["DeviceRequests"] = [{"Count": spec.gpus, "Capabilities": [["gpu"]]}]
        return {
            "Image": spec.image,
            "Entrypoint": shell_argv(spec, first="" if self._limits_memory else memory_limit(spec)),
            "Cmd": [],
            "User": "0",
            "Hostname": "sandbox",
            "Env": [f"{name}={value}" for name, value in (*SANDBOX_ENV.items(), *spec.env)],
            "Labels": self._labels,
            "OpenStdin": True,
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            # Together with the mode `none`, this skips the engine's slow network set-up.
            "NetworkDisabled": not (spec.network or joined),
            "NetworkingConfig": joined and {"EndpointsConfig": {joined: {"Aliases": aliases}}},
            "HostConfig": {
                "NetworkMode": "default" if spec.network else "none",
                "CapDrop": ["ALL"],
                "SecurityOpt": [] if spec.administrable else ["no-new-privileges"],
                "Init": False,
                "Memory": spec.memory,
                "MemorySwap": spec.memory,
                "NanoCpus": round(cpus * 1e9) if self._info.get("CpuCfsQuota") else 0,
                "PidsLimit": MAX_PROCESSES,
                "Mounts": mounts,
                "LogConfig": {"Type": "none"},
                **own,
            },
        }

    @property
    def _limits_memory(self) -> bool:
        # A rootless engine needs cgroup v2 to limit memory, although Podman claims that it can.
        powerless = self._info.get("Rootless") and self._info.get("CgroupVersion") == "1"
        return bool(self._info.get("MemoryLimit")) and not powerless

    def _volume(self, runtime: Runtime) -> str:
        with self._volumes_lock:
            if runtime not in self._volumes:
                self._volumes[runtime] = runtime_volume(self.api, runtime, self._labels)
            return self._volumes[runtime]

    def sidecars(self, main: Service, services: Sequence[Service]) -> Sidecars:
        self._has_networks = True
        return Sidecars(self.api, self._labels, main, services)

    def describe(self) -> dict[str, str]:
        return {
            "backend": "docker",
            "version": self._info["ServerVersion"],
            "architecture": self._info["Architecture"],
            "security": " ".join(self._info.get("SecurityOptions") or ()),
        }

    def _written(self) -> dict[ShellSandbox, int]:
        ours = {"label": f"{RUN_LABEL}={self._labels[RUN_LABEL]}"}
        with engine.engine_errors("measuring sandboxes"):
            listed = self.api.containers(size=True, filters=ours)
        sizes = {container["Id"]: container.get("SizeRw", 0) for container in listed}
        return {each: sizes.get(name, 0) for name, each in self._sandboxes.copy().items()}

    def discard(self, container: str) -> None:
        self._sandboxes.pop(container, None)
        # If this fails or comes too late, `reap` or the next start finds it by its label.
        with suppress(RuntimeError):
            self._removals.submit(self._remove, container)

    def _remove(self, container: str) -> None:
        # The container is ending by itself, and killing it would cost the engine a quarter more.
        with suppress(InfrastructureError), engine.engine_errors("waiting for a sandbox to end"):
            self.api.wait(container, timeout=_EXIT_SECONDS)
        engine.remove_container(self.api, container)

    def reap(self) -> None:
        self._disk_watch.stop()
        self._removals.shutdown()
        with engine.engine_errors("removing sandboxes"):
            labelled = self.api.containers(all=True, filters={"label": OWNER_LABEL})
        doomed = [container["Id"] for container in filter(self._is_ours_to_remove, labelled)]
        list(in_order(lambda each: engine.remove_container(self.api, each), doomed, jobs=8))
        if self._has_networks:
            self._remove_networks_and_volumes()
        remove_abandoned_folders()

    def _remove_networks_and_volumes(self) -> None:
        ours = {"label": OWNER_LABEL}
        with suppress(InfrastructureError), engine.engine_errors("removing networks"):
            for network in self.api.networks(filters=ours):
                if self._is_ours_to_remove(network):
                    self.api.remove_network(network["Id"])
            for volume in filter(self._is_ours_to_remove, self.api.volumes(ours)["Volumes"] or ()):
                self.api.remove_volume(volume["Name"])

    def _is_ours_to_remove(self, listing: dict[str, Any]) -> bool:
        labels = listing["Labels"]
        return labels.get(RUN_LABEL) == self._labels[RUN_LABEL] or is_abandoned(labels[OWNER_LABEL])
