"""What a driver asks of workers, and what comes back."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from fairtrial.images.recipes import Recipes
from fairtrial.runner.agent.protocol import Lineup
from fairtrial.runner.grading.evidence import Evidence
from fairtrial.runner.settings import Settings
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.suites.tasks import Problem


@dataclass(frozen=True)
class Assignment:
    """All that a worker needs, by value: it may share no file system with the driver."""

    run_id: str
    settings: Settings
    # docker, kubernetes, local or folder.
    sandbox: str
    recipes: Recipes
    lineup: Lineup
    # Off for `grade`, which runs the reference only where a prediction did not pass.
    screen: bool = True


@dataclass(frozen=True)
class Prepare:
    problem: Problem


@dataclass(frozen=True)
class Finished:
    """An agent's work that is to be graded without running the agent."""

    evidence: Evidence
    # The earlier row and trace, whose account of the agent still holds.
    row: Row | None = None
    trace: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Session:
    """A worker that has not prepared the task does so first."""

    problem: Problem
    key: SessionKey
    finished: Finished | None = None


@dataclass(frozen=True)
class Prepared:
    record: TaskRecord
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class SessionResult:
    row: Row
    artifacts: Artifacts
    # Set if grading had to move to the packages of the instance's own date.
    prepared_anew: Prepared | None = None


Job = Prepare | Session
# `Finished` comes back for costly work, so that the driver can store it before it is graded.
Result = Prepared | Finished | SessionResult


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
