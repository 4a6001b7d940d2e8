"""What a driver asks of workers, and what comes back."""

from dataclasses import dataclass
from typing import Any

from fairtrial.images.recipes import Recipes
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.config.options import Settings
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.runner.verifiers.evidence import Evidence
from fairtrial.suites.task import Problem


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
