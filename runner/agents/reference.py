"""The two variants that need no model: `gold` applies the reference solution, `noop` nothing."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairtrial.errors import TaskError
from fairtrial.runner.agents.protocol import Briefing, Ending
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Reference, Task
from fairtrial.text import last_line


def apply_reference(reference: Reference, sandbox: Sandbox) -> None:
    """Raises TaskError if the reference cannot be applied."""

    def run(what: str, command: str, stdin: bytes = b"") -> None:
        if (done := sandbox.exec(command, stdin=stdin)).status:
            last = last_line(done.text)
            raise TaskError("screen", f"the reference {what} failed: {last}", done.output)

    if reference.patch.strip():
        patch = reference.patch.removesuffix("\n") + "\n"
        run("patch", "git apply --whitespace=nowarn -", patch.encode(errors="surrogateescape"))
    if deleted := [path for path, text in reference.files.items() if text is None]:
        run("deletion", f"rm -rf -- {shlex.join(deleted)}")
    for path, text in reference.files.items():
        if text is not None:
            try:
                sandbox.write(path, text.encode())
            except OSError as error:
                raise TaskError("screen", f"the reference solution: {error}") from None
    if reference.command:
        run("command", reference.command)


@dataclass(frozen=True)
class ReferenceAgent:
    reference: Reference | None

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        if self.reference is None:
            raise TaskError("agent", "the task has no reference solution for `gold` to apply")
        apply_reference(self.reference, sandbox)
        return Ending("finished", self.reference.output)


@dataclass(frozen=True)
class ReferenceVariant:
    name: str
    needs_reference: bool
    simulated = False
    paid_models = ()
    runtime = None

    @property
    def definition(self) -> Mapping[str, Any]:
        return {"kind": "gold" if self.needs_reference else "noop"}

    def agent(self, briefing: Briefing) -> ReferenceAgent:
        return ReferenceAgent(briefing.reference if self.needs_reference else Reference())
