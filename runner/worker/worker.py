"""Does jobs, the same way in the driver's process and in a Ray actor."""

import math
import platform

from fairtrial.errors import InputError, TaskError
from fairtrial.images.environment import Runtime
from fairtrial.runner.agents.protocol import Variant
from fairtrial.runner.models.budget import Account, Budget
from fairtrial.runner.models.spec import load_sdks
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts, Row
from fairtrial.runner.worker import session
from fairtrial.runner.worker.bench import Bench, Station
from fairtrial.runner.worker.grader import Grader
from fairtrial.runner.worker.jobs import (
    Assignment,
    Finished,
    Job,
    Prepare,
    Prepared,
    Result,
    Session,
    SessionResult,
)
from fairtrial.runner.worker.screen import Screen
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.task import Problem
from fairtrial.threads import Once, in_background

# Work that took no longer and cost no money is simply done again if its grading is lost.
_CHEAP_SECONDS = 5.0
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Worker:
    def __init__(self, assignment: Assignment, account: Account) -> None:
        self._assignment, self._account = assignment, account
        self._settings, self._lineup = assignment.settings, assignment.lineup
        self.bench = Bench(
            self._settings,
            kind=assignment.sandbox,
            recipes=assignment.recipes,
            run_id=assignment.run_id,
        )
        self._screen = Screen(self.bench)
        self._grader = Grader(self.bench, self._screen)
        self._runtimes = Once[Runtime](capacity=256)
        if not self._settings.regrade:
            in_background(lambda: load_sdks(self._lineup.paid_models))

    def handle(self, job: Job) -> Result:
        with self._screen.station(job.problem, whole=self._assignment.screen) as station:
            if isinstance(job, Prepare):
                return self._describe(station)
            return self._session(station, job)

    def close(self) -> None:
        self.bench.close()

    def _describe(self, station: Station) -> Prepared:
        problem, environment = station.problem, station.environment
        expectation = self._screen.expectation(station) if self._assignment.screen else None
        record = TaskRecord(
            task=problem.task.id,
            image_id=environment.image_id,
            as_of=environment.as_of,
            set_aside=expectation.set_aside if expectation else (),
            loose_matches=expectation.loose if expectation else (),
            leaks=tuple(filter(None, [statement_leak(problem)])),
        )
        warnings = []
        if expectation and problem.key.fail_to_pass and not expectation.by_lists:
            warnings.append(
                "A test command reported none of the listed tests, so its exit status decides."
            )
        machine = self.bench.backend.describe().get("architecture", platform.machine())
        built_for = environment.source and environment.source.architecture
        if built_for and built_for != _ARCHITECTURES.get(machine, machine):
            warnings.append(f"{built_for} images run under emulation on this {machine} engine.")
        return Prepared(record, tuple(warnings))

    def _session(self, station: Station, job: Session) -> Finished | SessionResult:
        settings, problem = self._settings, job.problem
        variant = self._lineup.variants.get(job.key.variant)
        budget = Budget(
            job.key, self._account, settings.max_steps, settings.max_tokens, settings.timeout
        )
        work = job.finished
        if work is None:
            assert variant
            work = session.run_agent(self.bench, station, variant, self._runtime(variant), budget)
            if variant.paid_models or budget.timeout - budget.seconds_left > _CHEAP_SECONDS:
                return work
        row = work.row or Row(**job.key._asdict(), outcome="fail")
        row = row.model_copy(update={"task_hash": problem.content_hash})

        log = b""
        try:
            grade = self._grader.screened if self._assignment.screen else self._grader.unscreened
            verdict = session.settled_without_tests(problem, work) or grade(station, work.evidence)
            had_reference = variant.needs_reference if variant else job.key.variant == "gold"
            row = session.with_verdict(row, problem, work, verdict, had_reference=had_reference)
            log = verdict.log
            if problem.key.judges and row.outcome != "excluded":
                row = self._judged(row, problem, work, budget)
        except TaskError as error:
            row, log = row.excluded(error.stage, error.reason, "patch"), error.log or log

        artifacts = Artifacts(work.evidence.patch, work.trace, log)
        return SessionResult(self._measured(row, artifacts), artifacts, self._moved_from(station))

    def _moved_from(self, station: Station) -> Prepared | None:
        """Without a screen, only grading can find that a task needs its own day's packages."""
        if self._assignment.screen:
            return None
        with self._screen.station(station.problem, whole=False) as latest:
            return self._describe(latest) if latest.recipe != station.recipe else None

    def _runtime(self, variant: Variant) -> Runtime | None:
        if (recipe := variant.runtime) is None:
            return None
        try:
            return self._runtimes.get(recipe, lambda: self.bench.builder.runtime(recipe))
        except TaskError as error:
            log = error.log.decode(errors="replace")[-2000:]
            raise InputError(f"{variant.name} could not be installed:\n{log}") from None

    def _judged(self, row: Row, problem: Problem, work: Finished, budget: Budget) -> Row:
        from fairtrial.runner.verifiers.judges import ask_judges

        try:
            judgement = ask_judges(problem, work.evidence, self._settings, budget)
        except TaskError as error:
            if row.outcome == "pass":
                raise
            # No answer from a judge could save work that has already failed.
            return row.model_copy(update={"notes": (*row.notes, error.reason)})
        changes: dict[str, object] = {"judges": judgement.answers}
        if judgement.failure and row.outcome == "pass":
            changes |= {"outcome": "fail", "reason": judgement.failure}
        return row.model_copy(update=changes)

    def _measured(self, row: Row, artifacts: Artifacts) -> Row:
        values, notes = {}, list(row.notes)
        for name, metric in self._lineup.metrics.items():
            try:
                if (value := metric(row, artifacts)) is not None:
                    values[name] = _finite(float(value))
            except Exception as error:  # A plugin's slip must not cost a paid session its row.
                notes.append(f"the metric {name} raised {error!r}")
        return row.model_copy(update={"metrics": values, "notes": tuple(notes)})


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is no measurement")
    return value
