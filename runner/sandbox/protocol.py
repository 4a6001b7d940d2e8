"""What the rest of fairtrial knows of a sandbox."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from pydantic import BaseModel

from fairtrial.errors import FairtrialError
from fairtrial.images.environment import Runtime
from fairtrial.images.layers import LayerStore
from fairtrial.records import Frozen
from fairtrial.runner.config.options import SandboxOptions
from fairtrial.runner.sandbox.sidecars import Service, Sidecars
from fairtrial.threads import usable_cpus

MAX_OUTPUT = 2**20
MAX_FILE = 64 * 2**20
MAX_FILE_ON_DISK = 4 * 2**30
MAX_PROCESSES = 2048
SCRATCH_BYTES = 256 * 2**20
OPENS_PER_CPU = 4


class SandboxWrecked(FairtrialError):
    """What ran inside broke the sandbox beyond repair. That is its own doing, not an outage."""


@dataclass(frozen=True)
class SandboxSpec:
    image: str
    workdir: str
    memory: int
    cpus: float
    # Seconds after which the sandbox ends by itself, whatever became of its driver.
    lifetime: float
    network: bool = False
    env: tuple[tuple[str, str], ...] = ()
    runtimes: tuple[Runtime, ...] = field(default=())
    # Root has Docker's usual powers there, which `sudo`, `apt` and system services need.
    administrable: bool = False
    # Only for a backend that `has_gpus`, and for one with the capability `compose`.
    gpus: int = 0
    host_config: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Completed:
    status: int
    # Standard output and error together. Past the cap, the two ends with a marker between.
    output: bytes
    truncated: bool = False
    timed_out: bool = False

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class Stream(Protocol):
    """The standard input and output of a process that keeps running."""

    def send(self, data: bytes) -> None:
        """Raises OSError once the other end has gone."""

    def receive(self, timeout: float | None = None) -> bytes:
        """Some bytes, or none at the end. Raises TimeoutError. One thread may send meanwhile."""

    def close(self) -> None: ...


class Sandbox(Protocol):
    """Commands see $FAIRTRIAL_SCRATCH, a folder outside the workspace.

    Any method may raise InfrastructureError or SandboxWrecked. Calls from several threads take
    turns.
    """

    workdir: str

    def exec(
        self,
        command: str,
        *,
        timeout: float = 600,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Completed:
        """Run bash code in a subshell in the workspace. A timeout kills its process group."""

    def query(self, command: str, *, stdin: bytes = b"", max_output: int = MAX_OUTPUT) -> Completed:
        """As `exec`, for data: gives standard output alone, or on failure standard error."""

    def read(self, path: str, limit: int = MAX_FILE) -> bytes:
        """Raises OSError if the file is missing, unreadable or over the limit."""

    def write(self, path: str, data: bytes) -> None:
        """Makes missing folders. Raises OSError if it cannot write."""

    def stream(self, command: str) -> Stream:
        """Start bash code beside the commands, on the same loopback. Its errors are dropped."""

    def kill_all(self) -> None:
        """End every process that commands have left running."""

    def interrupt(self, reason: str) -> None:
        """From another thread: end all that runs, and have the next call raise SandboxWrecked."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Capabilities:
    """What a backend's sandboxes offer. The rest of fairtrial asks this, and never a name."""

    # Commands cannot reach the host's files, processes or network. Without this, the backend
    # runs only the built-in suites, and only with agents that call no model.
    isolated: bool = True
    # The system folders are the sandbox's own copy, so set-up may remove files from them.
    own_system: bool = True
    # A sealed sandbox has no network route at all, as opposed to routes that are filtered.
    no_routes: bool = True
    # Sandboxes run on other machines, so the worker's memory does not limit their number.
    remote: bool = False
    # It has `sidecars`, and takes Docker's own settings as `SandboxSpec.host_config`.
    compose: bool = False


@dataclass(frozen=True)
class BackendSetup:
    options: SandboxOptions = field(default_factory=SandboxOptions)
    # The backend's table of the configuration file, as an instance of its `table` model.
    table: Any = None
    # A label for this run's sandboxes.
    run_id: str = field(default_factory=lambda: secrets.token_hex(6))


class Backend(ABC):
    """Each worker makes one. `fairtrial.runner.sandbox.conformance` tests what it must do."""

    capabilities = Capabilities()
    # The model of its table in the configuration file. By default it takes no options.
    table: ClassVar[type[BaseModel]] = Frozen
    # The backend to use where this one is unavailable.
    fallback: ClassVar[str | None] = None
    # Opening more sandboxes at once than this would only slow each of them down.
    opens_at_once = OPENS_PER_CPU * usable_cpus()
    # Where the images that it can start are kept and built.
    images: LayerStore
    has_gpus = False

    def __init__(self, setup: BackendSetup) -> None:
        self.setup = setup

    @classmethod
    def unavailable(cls) -> str | None:
        """Why it cannot run on this machine, or None if it can."""
        return None

    @abstractmethod
    def open(self, spec: SandboxSpec) -> Sandbox: ...

    def sidecars(self, main: Service, services: Sequence[Service]) -> Sidecars:
        raise NotImplementedError

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """The runtime's version and security options, for the run's record."""

    @abstractmethod
    def reap(self) -> None:
        """Remove every sandbox that this run still has."""
