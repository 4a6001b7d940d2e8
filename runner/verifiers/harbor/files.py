"""Lists what changed in a sandbox, and moves files in and out. The work is in_sandbox/files.py."""

import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images.environment import Runtime
from fairtrial.runner.sandbox.protocol import MAX_FILE, Sandbox, SandboxWrecked, Stream
from fairtrial.text import last_line

MAX_ARCHIVE_BYTES = 8 * 2**30
_SILENCE_SECONDS = 600
_PROGRAM = (Path(__file__).parent / "in_sandbox" / "files.py").read_text()
Answer = TypeVar("Answer", bound=BaseModel)


class ChangedFile(BaseModel):
    path: str
    # As `ls -l` gives it: - for a file, d for a folder, l for a link.
    kind: str
    size: int = 0
    executable: bool = False
    # Where a link leads in the end.
    target: str = ""
    # Whether it is as dpkg, pip or conda installed it.
    packaged: bool = False
    # Of a small file that no package explains.
    digest: str = ""
    # Whether it registers a plugin that pytest loads by itself.
    plugin: bool = False


class MachineState(BaseModel):
    changes: list[ChangedFile]
    # What each changed folder now holds.
    folders: dict[str, list[str]]
    processes: list[str]
    ports: list[int]


class CleanState(BaseModel):
    """A fresh sandbox, compared with one that was worked in."""

    existing: set[str]
    same: set[str] = set()
    gone: list[str]
    commands: set[str]
    search_path: list[str]


class Files:
    def __init__(self, sandbox: Sandbox, toolbox: Runtime) -> None:
        self._sandbox, self._python = sandbox, f"{toolbox.path}/bin/python"

    def now(self) -> int:
        # File times come from a clock that lags by up to a tick, so that is waited out.
        code = "import time; print(time.time_ns()); time.sleep(0.011)"
        if (done := self._sandbox.query(shlex.join([self._python, "-ISc", code]))).status:
            reason = f"fairtrial's Python needs glibc, and cannot run there: {last_line(done.text)}"
            raise TaskError("image", reason, done.output)
        return int(done.output)

    def state(self, since: int, root: str = "/", *, with_bytecode: bool = False) -> MachineState:
        return self._ask("changes", MachineState, since=since, root=root, bytecode=with_bytecode)

    def compared_with(self, state: MachineState) -> CleanState:
        paths = {change.path: change.digest for change in state.changes}
        return self._ask("compare", CleanState, paths=paths, folders=state.folders)

    @contextmanager
    def packed(self, paths: Sequence[str], **how: Any) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            with closing(self._started("pack", paths=paths, **how)) as stream:
                try:
                    while chunk := stream.receive(_SILENCE_SECONDS):
                        file.write(chunk)
                        if file.tell() > MAX_ARCHIVE_BYTES:
                            raise SandboxWrecked(f"its work is over {MAX_ARCHIVE_BYTES >> 30} GiB")
                except TimeoutError:
                    raise SandboxWrecked("its files could not be read in time") from None
            file.seek(0)
            yield file

    def unpack(
        self, archive: IO[bytes], paths: Sequence[str], removed: Sequence[str] = (), **how: Any
    ) -> bool:
        """Says whether all of it went in."""
        with (
            suppress(OSError),
            closing(self._started("unpack", paths=paths, removed=removed, **how)) as stream,
        ):
            with suppress(OSError):
                while chunk := archive.read(2**18):
                    stream.send(chunk)
            return stream.receive(_SILENCE_SECONDS).startswith(b"done")
        return False

    def upload(self, archive: bytes, folder: str, then: str = ":") -> None:
        """Unpacks the task's own files over a folder, and runs `then` there."""
        there = f"mkdir -p {shlex.quote(folder)} && cd {shlex.quote(folder)}"
        command = f"{there} && {self._command('upload')} && {then}"
        if len(archive) <= MAX_FILE:
            done = self._sandbox.exec(command, stdin=b"{}\n" + archive)
            if done.status:
                raise SandboxWrecked(f"{folder} cannot be written: {last_line(done.text)}")
            return
        with closing(self._sandbox.stream(f"{command} && echo done")) as stream, suppress(OSError):
            stream.send(b"{}\n" + archive)
            if stream.receive(_SILENCE_SECONDS):
                return
        raise InfrastructureError(f"the task's files did not reach {folder}")

    def _command(self, action: str) -> str:
        return shlex.join([self._python, "-ISc", _PROGRAM, action])

    def _started(self, action: str, **request: Any) -> Stream:
        stream = self._sandbox.stream(f"exec {self._command(action)}")
        stream.send(json.dumps(request).encode() + b"\n")
        return stream

    def _ask(self, action: str, answer: type[Answer], **request: Any) -> Answer:
        asked = json.dumps(request).encode()
        done = self._sandbox.query(self._command(action), stdin=asked, max_output=4 * MAX_FILE)
        try:
            return answer.model_validate(json.loads(done.output))
        except (ValueError, ValidationError):
            raise SandboxWrecked(
                f"its files cannot be listed: {last_line(done.text)[:200]}"
            ) from None
