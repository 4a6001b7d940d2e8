"""A sandbox as one phase of a session sees it: with further variables, or as another user."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from fairtrial.images.environment import Runtime
from fairtrial.runner.sandbox.protocol import MAX_FILE, MAX_OUTPUT, Completed, Sandbox, Stream
from fairtrial.runner.sandbox.shell import FilesByCommands

_AS_USER = (Path(__file__).parent / "in_sandbox" / "as_user.py").read_text()


class SandboxView(Sandbox):
    def __init__(self, inner: Sandbox, env: Mapping[str, str]) -> None:
        self.inner, self.env, self.workdir = inner, dict(env), inner.workdir

    def exec(
        self,
        command: str,
        *,
        timeout: float = 600,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output: int = MAX_OUTPUT,
    ) -> Completed:
        command, env = self._wrapped(command), self.env | dict(env or {})
        return self.inner.exec(
            command, timeout=timeout, stdin=stdin, env=env, max_output=max_output
        )

    def query(self, command: str, *, stdin: bytes = b"", max_output: int = MAX_OUTPUT) -> Completed:
        return self.inner.query(self._wrapped(command), stdin=stdin, max_output=max_output)

    def read(self, path: str, limit: int = MAX_FILE) -> bytes:
        return self.inner.read(path, limit)

    def write(self, path: str, data: bytes) -> None:
        self.inner.write(path, data)

    def stream(self, command: str) -> Stream:
        return self.inner.stream(command)

    def kill_all(self) -> None:
        self.inner.kill_all()

    def interrupt(self, reason: str) -> None:
        self.inner.interrupt(reason)

    def close(self) -> None:
        self.inner.close()

    def _wrapped(self, command: str) -> str:
        return command


class UserView(FilesByCommands, SandboxView):
    """Commands run as `user`, and leave their services running: a grader may need them."""

    def __init__(
        self, inner: Sandbox, user: str | None, toolbox: Runtime, env: Mapping[str, str] = {}
    ) -> None:
        SandboxView.__init__(self, inner, env)
        self._user, self._python = user, f"{toolbox.path}/bin/python"

    def kill_all(self) -> None:
        """What the agent left running is part of its work."""

    def _wrapped(self, command: str) -> str:
        if self._user in (None, "", "root", "0", "0:0", "root:root"):
            return command
        argv = [self._python, "-ISc", _AS_USER, str(self._user), "bash", "-c", command]
        return f"exec {shlex.join(argv)}"
