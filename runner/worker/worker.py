"""Does jobs, the same way in the driver's process and in a Ray actor."""

import platform
from contextlib import suppress
from dataclasses import replace

from fairtrial.errors import InputError, TaskError
from fairtrial.images.environment import Runtime
from fairtrial.runner.agents.protocol import Variant
from fairtrial.runner.models.budget import Account
from fairtrial.runner.models.connecting import preload
from fairtrial.runner.session import (
    Checkpoint,
    PreparedTask,
    RunServices,
    SessionResult,
    Work,
    grade_work,
    run_session,
)
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.verifiers.judges import Judges
from fairtrial.runner.verifiers.protocol import Screening
from fairtrial.runner.worker.jobs import Assignment, Job, JobResult, PrepareJob, PrepareResult
from fairtrial.runner.worker.prepare import Preparer, may_drift
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.audit.unfair import demands_at_hand
from fairtrial.threads import Once, in_background

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Worker:
    def __init__(self, assignment: Assignment, account: Account, checkpoint: Checkpoint) -> None:
        self._lineup, self._screen = assignment.lineup, assignment.screen
        self.preparer = Preparer(assignment.preparer)
        judges = Judges(assignment.models, account, assignment.preparer.limits.test_timeout)
        self._run = RunServices(assignment.seed, account, checkpoint, judges, self._lineup.metrics)
        self._runtimes = Once[Runtime](capacity=256)
        in_background(lambda: preload(self._lineup.called_from_workers))

    def handle(self, job: Job) -> JobResult:
        if isinstance(job, PrepareJob):
            self.preparer.eviction.hold(job.unfinished)
        with self.preparer.prepare(job.problem, screen=self._screen) as task:
            if isinstance(job, PrepareJob):
                return self._describe(task)
            if job.work:
                return self._grade(task, job.work)
            variant = self._lineup.variant_for(job.key)
            runtime = self._runtime(variant)
            return run_session(task, variant, runtime, job.key, self._run, job.replies)

    def _grade(self, task: PreparedTask, work: Work) -> SessionResult:
        """Without a screen, only grading can find that a task needs its own day's packages."""
        result = grade_work(task, work, self._run)
        if result.reference_failed and may_drift(task.sandboxes.recipe, task.sandboxes.environment):
            with suppress(TaskError), self.preparer.prepare(task.problem) as dated:
                self.preparer.keep_to(dated)
                record = self._describe(dated).record.model_copy(update={"replaces": True})
                return replace(grade_work(dated, work, self._run), record=record)
        return result

    def _describe(self, task: PreparedTask) -> PrepareResult:
        environment = task.sandboxes.environment
        screening = self.preparer.screening(task) if self._screen else Screening()
        record = TaskRecord(
            task=task.problem.task.id,
            image_id=environment.image_id,
            as_of=environment.as_of,
            set_aside=screening.set_aside,
            loose_matches=screening.loose_matches,
            leaks=tuple(filter(None, [statement_leak(task.problem)])),
            unfair=tuple(map(str, demands_at_hand(task.problem, self.preparer.mirrors))),
        )
        warnings = screening.warnings
        machine = self.preparer.backend.describe().get("architecture", platform.machine())
        built_for = environment.source and environment.source.architecture
        if built_for and built_for != _ARCHITECTURES.get(machine, machine):
            warnings += (f"{built_for} images run under emulation on this {machine} engine.",)
        return PrepareResult(record, warnings, self.preparer.eviction.crowded)

    def _runtime(self, variant: Variant) -> Runtime | None:
        if (recipe := variant.runtime) is None:
            return None
        try:
            return self._runtimes.get(recipe, lambda: self.preparer.builder.runtime(recipe))
        except TaskError as error:
            log = error.log.decode(errors="replace")[-2000:]
            raise InputError(f"{variant.name} could not be installed:\n{log}") from None
