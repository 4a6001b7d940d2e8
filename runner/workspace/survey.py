"""Finds other copies of the project in an image, and puts them out of an agent's reach."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from fairtrial.errors import InfrastructureError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.suites.task import Task
from fairtrial.text import last_line
from fairtrial.threads import Once

SET_UP_COMMIT = "Set the environment up"


@dataclass(frozen=True)
class Survey:
    """The whole disk is searched once for each image, and each sandbox acts on what was found."""

    task: Task
    image_id: str
    cache: Path
    _findings: Once[bytes] = field(default_factory=lambda: Once(capacity=1))

    def ready_for_an_agent(self, sandbox: Sandbox) -> None:
        findings = self._findings.get(None, lambda: self._cached(sandbox))
        programs = _programs() if findings else {}
        sandbox.exec(invocation("before_agent", set_up=SET_UP_COMMIT, **programs), stdin=findings)

    def copies_left(self, sandbox: Sandbox) -> list[str]:
        """Searches a sandbox that was made ready, unless the first search found no copy."""
        if not _paths(self._findings.get(None, lambda: self._cached(sandbox))):
            return []
        return _paths(self._search(sandbox))

    @property
    def _command(self) -> str:
        project = self.task.project or "no project"
        return invocation("survey", project=project, commit=self.task.base_commit or "")

    def _cached(self, sandbox: Sandbox) -> bytes:
        if not (self.task.repo or self.task.setup):
            return b""
        file = self.cache / "surveys" / digest([self.image_id, self._command])
        if not file.exists():
            write_atomically(file, self._search(sandbox))
        return file.read_bytes()

    def _search(self, sandbox: Sandbox) -> bytes:
        if (done := sandbox.query(self._command)).status:
            raise InfrastructureError(f"searching the image failed: {last_line(done.text)}")
        return done.output


def _paths(findings: bytes) -> list[str]:
    lines = findings.decode(errors="replace").splitlines()
    return [line.split("\t")[-1] for line in lines if not line.startswith("dirty")]


@cache
def _programs() -> dict[str, str]:
    return {path.stem: path.read_text() for path in Path(__file__).parent.glob("in_sandbox/*.py")}
