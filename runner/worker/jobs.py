"""What a driver asks of workers, and what comes back."""

from dataclasses import dataclass

from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.session import SessionResult, Work
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.worker.prepare import PreparerSetup
from fairtrial.suites.task import Problem


@dataclass(frozen=True)
class Assignment:
    """All that a worker needs, by value, since it may share no file system with the driver."""

    preparer: PreparerSetup
    lineup: Lineup
    models: ModelOptions
    seed: int
    # Off for `grade`, which runs the reference only where a prediction did not pass.
    screen: bool = True


@dataclass(frozen=True)
class PrepareJob:
    problem: Problem
    # Under `--max-disk`, the tasks whose images are still needed.
    unfinished: frozenset[str] = frozenset()

    @property
    def subject(self) -> str:
        return self.problem.task.id


@dataclass(frozen=True)
class SessionJob:
    """A worker that has not prepared the task does so first."""

    problem: Problem
    key: SessionKey
    # If this is given, it is graded and no agent runs.
    work: Work | None = None
    # The replies that an earlier attempt paid for.
    replies: tuple[bytes, ...] = ()

    @property
    def subject(self) -> SessionKey:
        return self.key


@dataclass(frozen=True)
class PrepareResult:
    record: TaskRecord
    warnings: tuple[str, ...] = ()
    # Whether the images that are still needed are over `--max-disk` by themselves.
    crowded: bool = False


Job = PrepareJob | SessionJob
JobResult = PrepareResult | SessionResult
