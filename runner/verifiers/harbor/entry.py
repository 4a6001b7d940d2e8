"""What is registered. It stands for `HarborVerifier`, whose imports other runs need not pay for."""

from importlib import import_module
from typing import Any

from fairtrial.runner.verifiers.protocol import Verdict, Verifier
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.workspace.sandboxes import TaskSandboxes


class Harbor(Verifier):
    regradable = False

    def __new__(cls, *arguments: Any) -> Any:
        return super().__new__(import_module(f"{__package__}.verifier").HarborVerifier)

    def grade(self, submission: Submission) -> Verdict:
        raise NotImplementedError

    @classmethod
    def version(cls) -> str:
        return "1"

    @classmethod
    def sandboxes_class(cls) -> type[TaskSandboxes]:
        from fairtrial.runner.verifiers.harbor.sandboxes import HarborSandboxes

        return HarborSandboxes
