"""A variant's file changes in one sandbox: made before the agent starts, and undone after it."""

import io
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fairtrial.errors import InfrastructureError
from fairtrial.images.layers import add_file
from fairtrial.runner.agents.ablation.changes import FileChanges
from fairtrial.runner.agents.ablation.files import shell_path
from fairtrial.runner.agents.ablation.mcp import McpServer
from fairtrial.runner.agents.ablation.watch import TextWatch
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task
from fairtrial.text import last_line

_SCRIPTS = Path(__file__).with_name("in_sandbox")


class AppliedChanges:
    def __init__(
        self, changes: FileChanges, task: Task, sandbox: Sandbox, prelude: str = ""
    ) -> None:
        """`prelude` is bash code that gives a command the agent's home."""
        self._changes, self._sandbox, self._prelude = changes, sandbox, prelude
        self._present: set[str] = set()
        self.watch = TextWatch("\n".join([task.statement, *task.followups]))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """What goes into the workspace is taken out again, so that it is no part of the patch."""
        changes = self._changes
        for change, texts in changes.texts.items():
            self.watch.add(change, texts)
        for path in {*changes.watched, *changes.removed.values()}:
            if texts := self._read(path):
                self._present.add(path)
            self.watch.add(f"read:{path}", texts)
        in_workspace = self._place()
        yield
        if in_workspace:
            self._sandbox.kill_all()
            self._sandbox.exec((_SCRIPTS / "restore.sh").read_text())

    def effects(
        self, tools_called: Sequence[str] = (), *, prompts_seen: bool = True
    ) -> dict[str, bool]:
        """Whether each change took effect, and as `read:PATH` whether a watched file was read."""
        effects = dict(self.watch.reached) if prompts_seen else {}
        for change, path in self._changes.removed.items() if prompts_seen else ():
            effects[change] = not effects.pop(f"read:{path}") and path in self._present
        for change, servers in self._changes.servers.items():
            effects[change] = any(self._was_called(server, tools_called) for server in servers)
        return effects

    def _was_called(self, server: McpServer, tools_called: Sequence[str]) -> bool:
        if "url" in server.entry:
            return any(server.name in name for name in tools_called)
        return not self._sandbox.exec(f"{self._prelude}grep -q 'tools.*/call' {server.log}").status

    def _read(self, path: str) -> list[bytes]:
        script = f"{self._prelude}path={shell_path(path)}\n{(_SCRIPTS / 'read.sh').read_text()}"
        return self._sandbox.exec(script, max_output=2**22).output.split(b"\0")[:-1]

    def _place(self) -> bool:
        if not (placements := self._changes.placements):
            return False
        paths = [each.path.removeprefix(self._sandbox.workdir + "/") for each in placements]
        listed = [f"{each.action}\0{path}\0" for each, path in zip(placements, paths, strict=True)]
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            add_file(archive, "list", "".join(listed).encode(errors="surrogateescape"))
            for number, each in enumerate(placements, 1):
                add_file(archive, str(number), each.data, 0o755 if each.executable else 0o644)
        script = self._prelude + (_SCRIPTS / "place.sh").read_text()
        if (done := self._sandbox.exec(script, stdin=packed.getvalue())).status:
            raise InfrastructureError(f"placing the agent's files: {last_line(done.text)}")
        return any(not path.startswith(("/", "~/")) for path in paths)
