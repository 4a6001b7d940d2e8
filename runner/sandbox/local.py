"""Sandboxes without an engine: under bubblewrap, or failing that in a plain temporary folder."""

import dataclasses
import io
import os
import secrets
import select
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import ClassVar

from fairtrial.errors import InfrastructureError
from fairtrial.images import bubblewrap
from fairtrial.images.environment import CACHES_DIR, PRIVATE_DIR, PYTHON_DIR, TOOLS_DIR, WORKDIR
from fairtrial.images.local_layers import LocalLayers
from fairtrial.images.ownership import (
    make_temporary_folder,
    remove_abandoned_folders,
    remove_folder,
)
from fairtrial.runner.sandbox.disk_watch import DiskWatch
from fairtrial.runner.sandbox.polling import STALL_SECONDS, deadline_in, is_ready
from fairtrial.runner.sandbox.protocol import (
    MAX_PROCESSES,
    SCRATCH_BYTES,
    Backend,
    BackendSetup,
    Capabilities,
    Sandbox,
    SandboxSpec,
    Stream,
)
from fairtrial.runner.sandbox.shell import (
    SANDBOX_ENV,
    SCRATCH_DIR,
    ShellSandbox,
    memory_limit,
    shell_argv,
)

# The parts of an image of which each sandbox gets its own copy.
_WRITABLE = {"workspace": WORKDIR, "private": PRIVATE_DIR, "caches": CACHES_DIR}
_STREAMS_DIR = "/run/fairtrial-streams"


class PipeStream:
    def __init__(self, incoming: int, outgoing: int) -> None:
        for descriptor in (incoming, outgoing):
            os.set_blocking(descriptor, False)
        self._incoming, self._outgoing = io.FileIO(incoming, "r"), io.FileIO(outgoing, "w")

    def send(self, data: bytes) -> None:
        left, deadline = memoryview(data), deadline_in(STALL_SECONDS)
        try:
            while left:
                if sent := self._outgoing.write(left):
                    left, deadline = left[sent:], deadline_in(STALL_SECONDS)
                else:
                    is_ready(self._outgoing, select.POLLOUT, deadline)
        except ValueError:
            raise BrokenPipeError from None

    def receive(self, timeout: float | None = None) -> bytes:
        deadline = deadline_in(timeout)
        try:
            while (chunk := self._incoming.read(2**16)) is None:
                is_ready(self._incoming, select.POLLIN, deadline)
        except ValueError:
            return b""
        return chunk

    def close(self) -> None:
        self._outgoing.close()
        self._incoming.close()


class LocalSandbox(ShellSandbox):
    def __init__(self, backend: "LocalBackend", spec: SandboxSpec, root: Path) -> None:
        self._backend, self._root = backend, root
        for name in ("home", "streams", "scratch"):
            (root / name).mkdir()
        for name, inside in _WRITABLE.items():
            if spec.image and (built := Path(spec.image + inside)).is_dir():
                subprocess.run(["cp", "-a", built, root / name], check=True, capture_output=True)
            else:
                (root / name).mkdir()
        workdir = WORKDIR if backend.isolated else str(root / "workspace")
        self._spec = dataclasses.replace(spec, workdir=workdir)
        super().__init__(workdir, self._start_shell())

    def _start_shell(self) -> Stream:
        spec, root, isolated = self._spec, self._root, self._backend.isolated
        env = {"PATH": bubblewrap.SEARCH_PATH, "LANG": "C.UTF-8"}
        limits = memory_limit(spec)
        if isolated and bubblewrap.counts_own_processes():
            limits += f" -u {MAX_PROCESSES}"
        argv = shell_argv(spec, isolated=isolated, first=limits)
        if isolated:
            argv = self._bubblewrap() + argv
            env |= SANDBOX_ENV | {"HOME": "/home/agent"}
        else:
            folders = {"FAIRTRIAL_SCRATCH": "scratch", "FAIRTRIAL_PRIVATE": "private"}
            folders |= {"HOME": "home", "TMPDIR": "home"}
            env |= {name: str(root / folder) for name, folder in folders.items()}
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        shell = PipeStream(our_input, our_output)
        try:
            self._process = subprocess.Popen(
                argv,
                stdin=their_input,
                stdout=their_output,
                stderr=subprocess.DEVNULL,
                env=env | dict(spec.env),
                start_new_session=True,
            )
        finally:
            os.close(their_input)
            os.close(their_output)
        return shell

    def _bubblewrap(self) -> list[str]:
        spec, root = self._spec, self._root
        argv = bubblewrap.base_argv(network=spec.network, own_python=bool(spec.image))
        argv += ["--as-pid-1", "--die-with-parent"]
        argv += ["--size", str(SCRATCH_BYTES), "--tmpfs", SCRATCH_DIR]
        for name, inside in _WRITABLE.items():
            argv += ["--bind", str(root / name), inside]
        argv += ["--bind", str(root / "home"), "/home/agent"]
        argv += ["--ro-bind", str(root / "streams"), _STREAMS_DIR]
        shared = [(spec.image, PYTHON_DIR), (spec.image, TOOLS_DIR)]
        shared += [(each.image, each.path) for each in spec.runtimes]
        for image, path in shared:
            if image:
                argv += ["--ro-bind-try", image + path, path]
        return argv

    def _end_shell(self) -> None:
        # Hanging up makes the shell kill what it started, which a signal to it would not.
        self._shell.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _restart_shell(self, *, hung: bool) -> Stream:
        self._end_shell()
        if self not in self._backend.sandboxes:
            raise InfrastructureError("the sandbox was closed")
        return self._start_shell()

    def stream(self, command: str) -> Stream:
        name = secrets.token_hex(8)
        to_them, from_them = (self._root / "streams" / f"{name}.{end}" for end in ("in", "out"))
        os.mkfifo(to_them)
        os.mkfifo(from_them)
        # Opening one end of a named pipe waits for the other, unless someone holds both.
        both = [os.open(path, os.O_RDWR) for path in (to_them, from_them)]
        try:
            stream = PipeStream(os.open(from_them, os.O_RDONLY), os.open(to_them, os.O_WRONLY))
            folder = _STREAMS_DIR if self._backend.isolated else str(to_them.parent)
            pipe = shlex.quote(f"{folder}/{name}")
            self.exec(
                f"exec 3<{pipe}.in 4>{pipe}.out\n"
                f"(eval {shlex.quote(command)}) <&3 >&4 2>/dev/null 3<&- 4>&- &"
            )
        finally:
            for descriptor in both:
                os.close(descriptor)
        return stream

    def size(self) -> int:
        usage = subprocess.run(["du", "-sk", self._root], capture_output=True, check=False)
        return int(b"0" + usage.stdout.partition(b"\t")[0]) * 1024

    def close(self) -> None:
        self._backend.sandboxes.discard(self)
        self._end_shell()
        remove_folder(self._root)


class LocalBackend(Backend):
    capabilities = Capabilities(own_system=False)
    fallback: ClassVar[str | None] = "folder"

    @classmethod
    def unavailable(cls) -> str | None:
        if bubblewrap.works():
            return None
        return "bubblewrap is not available, so sessions run in plain temporary folders."

    def __init__(self, setup: BackendSetup) -> None:
        self.isolated, self.images = self.capabilities.isolated, LocalLayers(setup.options.cache)
        self.sandboxes: set[LocalSandbox] = set()
        self._disk_watch = DiskWatch(
            Path(tempfile.gettempdir()),
            lambda: {sandbox: sandbox.size() for sandbox in self.sandboxes.copy()},
        )

    def open(self, spec: SandboxSpec) -> Sandbox:
        root = None
        try:
            root = make_temporary_folder()
            sandbox = LocalSandbox(self, spec, root)
        except (OSError, subprocess.CalledProcessError) as error:
            if root:
                remove_folder(root)
            raise InfrastructureError(f"opening a local sandbox: {error}") from error
        self.sandboxes.add(sandbox)
        sandbox.check_started()
        return sandbox

    def describe(self) -> dict[str, str]:
        return {"backend": "local", "security": "bubblewrap" if self.isolated else "none"}

    def reap(self) -> None:
        self._disk_watch.stop()
        for sandbox in list(self.sandboxes):
            sandbox.close()
        remove_abandoned_folders()


class FolderBackend(LocalBackend):
    """Commands run as the user, and can reach all that the user can."""

    capabilities = Capabilities(isolated=False, own_system=False)
    fallback = None
