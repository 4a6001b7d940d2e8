"""What the driver knows of an executor."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Protocol

from fairtrial.runner.worker.jobs import Job, Result


class Executor(Protocol):
    """Jobs in, results out.

    A future may hold TaskError, RunStopped, or InfrastructureError, as it does for a lost node.
    """

    @property
    def session_slots(self) -> int:
        """How many sessions to keep submitted. It may change as nodes come and go."""

    @property
    def prepare_slots(self) -> int: ...

    def describe(self) -> Mapping[str, str]:
        """The sandbox runtime, as `Backend.describe` gives it."""

    def submit(self, job: Job) -> Future[Result]: ...

    def expect(self, sessions: int) -> None:
        """Told now and then how many sessions are left, so that a cluster can grow or shrink."""

    def close(self) -> None:
        """Abandon what is running, and remove every sandbox."""
