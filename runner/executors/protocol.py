"""What the driver knows of an executor."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from fairtrial.errors import InfrastructureError
from fairtrial.runner.models.budget import Account
from fairtrial.runner.session import Checkpoint
from fairtrial.runner.worker.jobs import Assignment, Job, JobResult


class NodeLost(InfrastructureError):
    """A job's worker is gone, and the calls that it had in flight may have been billed."""


@dataclass(frozen=True)
class ExecutorSetup:
    assignment: Assignment
    account: Account
    # Is given each paid reply and each agent's work, always before that job's result.
    checkpoint: Checkpoint
    # The user's `--jobs`.
    jobs: int | None = None
    # Whether each model call must wait for the account, because it is paid for or paced.
    limited: bool = False
    # How many sessions of one task follow each other in the run's order.
    sessions_per_task: int = 1


class Executor(Protocol):
    """Jobs in, results out.

    A future may hold TaskError, RunStopped, or an InfrastructureError such as NodeLost.
    """

    @property
    def session_slots(self) -> int:
        """How many sessions to keep submitted. It may change as nodes come and go."""

    @property
    def prepare_slots(self) -> int: ...

    def describe(self) -> Mapping[str, str]:
        """The sandbox runtime, as `Backend.describe` gives it."""

    def submit(self, job: Job) -> Future[JobResult]: ...

    def expect(self, sessions: int) -> None:
        """Told now and then how many sessions are left, so that a cluster can grow or shrink."""

    def close(self) -> None:
        """Abandon what is running, and remove every sandbox."""
