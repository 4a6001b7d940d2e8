"""What the rest of fairtrial knows of a sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from fairtrial.errors import FairtrialError
from fairtrial.images.environment import Runtime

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

    def close(self) -> None: ...


class Backend(Protocol):
    name: str
    # Opening more than this at once would only make each wait for all the others.
    opens_at_once: int

    def open(self, spec: SandboxSpec) -> Sandbox: ...

    def describe(self) -> dict[str, str]:
        """The runtime's version and security options, for the run's record."""

    def reap(self) -> None:
        """Remove every sandbox that carries this run's label."""
