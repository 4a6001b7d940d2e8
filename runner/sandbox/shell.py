"""The half of a sandbox that every backend shares: talking to the shell that it holds open."""

import math
import re
import secrets
import shlex
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from fairtrial.awake import awake_time
from fairtrial.errors import InfrastructureError
from fairtrial.images.environment import PRIVATE_DIR
from fairtrial.runner.sandbox.protocol import (
    MAX_FILE,
    MAX_FILE_ON_DISK,
    MAX_OUTPUT,
    Completed,
    Sandbox,
    SandboxSpec,
    SandboxWrecked,
    Stream,
)

SCRATCH_DIR = "/run/fairtrial"
SANDBOX_ENV = {"FAIRTRIAL_SCRATCH": SCRATCH_DIR, "FAIRTRIAL_PRIVATE": PRIVATE_DIR}
# The shell's exit status when its input closed, which nothing inside a sandbox brings about.
HUNG_UP = 75
KILLED = 137
# How long past a command's own timeout the shell may take to answer.
GRACE_SECONDS = 30.0
_USUAL_TIMEOUT = 600

_ENDING = re.compile(rb"\n\w+ (\d+) (\d+)\n")
_SERVER = re.sub(r"(?m)^\s*#.*\n", "", Path(__file__).with_name("shell.sh").read_text())


def shell_argv(spec: SandboxSpec, *, isolated: bool = True, first: str = "") -> list[str]:
    """`first` is code that the shell runs before it serves."""
    arguments = [spec.workdir, str(math.ceil(spec.lifetime)), "yes" if isolated else "no"]
    limits = f"ulimit -c 0 -f {MAX_FILE_ON_DISK // 1024}"
    return ["bash", "-c", f"{limits}\n{first}\n{_SERVER}", "bash", *arguments]


def memory_limit(spec: SandboxSpec) -> str:
    """Shell code for where no cgroup can hold the whole sandbox to it. It binds each process."""
    return f"ulimit -d {spec.memory // 1024}"


def stream_argv(command: str, workdir: str) -> list[str]:
    """Starts `command` in the task's environment, once it has been sent one newline."""
    start = f'read -r; . "$FAIRTRIAL_PRIVATE/env.sh"; cd {shlex.quote(workdir)}'
    return ["bash", "-c", f"exec 2>/dev/null; {start}; {command}"]


class FilesByCommands(Sandbox):
    """Reads and writes files through commands, and so with their user's rights."""

    def read(self, path: str, limit: int = MAX_FILE) -> bytes:
        done = self.query(f"head -c {limit + 1} <{shlex.quote(path)}", max_output=limit + 4096)
        if done.status:
            raise OSError(f"cannot read {path}: {_cause(done)}")
        if len(done.output) > limit:
            raise OSError(f"cannot read {path}: it is over {limit} bytes")
        return done.output

    def write(self, path: str, data: bytes) -> None:
        if len(data) > MAX_FILE:
            raise OSError(f"cannot write {path}: it is over {MAX_FILE} bytes")
        folder = shlex.quote(str(Path(path).parent))
        command = f"{{ [ -d {folder} ] || mkdir -p -- {folder}; }} && cat >{shlex.quote(path)}"
        if (done := self.exec(command, stdin=data)).status:
            raise OSError(f"cannot write {path}: {_cause(done)}")


class ShellSandbox(FilesByCommands, ABC):
    def __init__(self, workdir: str, shell: Stream) -> None:
        self.workdir = workdir
        self._shell = shell
        self._lock = threading.Lock()
        self._interrupted: str | None = None

    @abstractmethod
    def _restart_shell(self, *, hung: bool) -> Stream:
        """A new shell on the same files. Raises InfrastructureError if the fault lay outside."""

    @abstractmethod
    def stream(self, command: str) -> Stream: ...

    @abstractmethod
    def close(self) -> None: ...

    def exec(
        self,
        command: str,
        *,
        timeout: float = _USUAL_TIMEOUT,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Completed:
        if env:
            pairs = " ".join(shlex.quote(f"{name}={value}") for name, value in env.items())
            command = f"export {pairs}; {command}"
        return self._request("run", command, max(1, math.ceil(timeout)), stdin, max_output)

    def query(self, command: str, *, stdin: bytes = b"", max_output: int = MAX_OUTPUT) -> Completed:
        return self._request("query", command, _USUAL_TIMEOUT, stdin, max_output)

    def kill_all(self) -> None:
        self._request("sweep", "", 1, b"", 0)

    def interrupt(self, reason: str) -> None:
        self._interrupted = reason
        self._shell.close()

    def _request(self, verb: str, command: str, timeout: int, stdin: bytes, cap: int) -> Completed:
        if "\0" in command:
            return Completed(126, b"a command cannot hold a NUL character\n")
        with self._lock:
            try:
                return self._exchange(verb, command, timeout, stdin, cap)
            except OSError as error:
                hung = isinstance(error, TimeoutError)
            interrupted, self._interrupted = self._interrupted, None
            self._shell = self._restart_shell(hung=hung or bool(interrupted))
            if interrupted:
                raise SandboxWrecked(interrupted)
            try:
                self._exchange("run", "true", 10, b"", 1)
            except OSError:
                raise SandboxWrecked("the sandbox's shell no longer starts") from None
            return Completed(KILLED, b"the shell died, and was started again\n", timed_out=hung)

    def _exchange(self, verb: str, command: str, timeout: int, stdin: bytes, cap: int) -> Completed:
        nonce = secrets.token_hex(12).encode()
        header = b"%s %s %d %d %d\n" % (verb.encode(), nonce, timeout, cap, len(stdin))
        self._shell.send(header + command.encode(errors="replace") + b"\0" + stdin + nonce + b"\n")

        started, deadline = time.monotonic(), awake_time() + timeout + GRACE_SECONDS
        reply, searched = bytearray(), 0
        while not (match := _ending(reply, searched, nonce)):
            searched = max(0, len(reply) - 100)
            left = deadline - awake_time()
            if left <= 0 or len(reply) > cap + MAX_OUTPUT:
                raise TimeoutError
            if not (chunk := self._shell.receive(left)):
                raise ConnectionResetError
            reply += chunk

        status, total, output = int(match[1]), int(match[2]), bytes(reply[: match.start()])
        if total > cap:
            marker = b"\n[... %d bytes left out ...]\n" % (total - cap)
            output = output[: cap // 2] + marker + output[cap // 2 :]
        timed_out = status == KILLED and time.monotonic() - started >= timeout - 0.05
        return Completed(status, output, truncated=total > cap, timed_out=timed_out)

    def check_started(self, first_command: str = ":") -> None:
        """Until the shell has answered once, nothing that goes wrong is an agent's doing."""
        try:
            self._exchange("run", first_command, 30, b"", 0)
        except OSError:
            self.close()
            raise InfrastructureError("the sandbox's shell did not start") from None


def _ending(reply: bytearray, start: int, nonce: bytes) -> re.Match[bytes] | None:
    found = reply.find(b"\n%s " % nonce, start)
    return _ENDING.match(reply, found) if found >= 0 else None


def _cause(done: Completed) -> str:
    return done.text.strip().rpartition(": ")[2] or f"exit status {done.status}"
