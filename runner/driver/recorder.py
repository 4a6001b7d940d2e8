"""Turns results into stored rows, and decides when outages mean that the run should stop."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import get_args

from fairtrial.errors import Outage, TaskError
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.progress import Progress, Watcher
from fairtrial.runner.driver.work_left import WorkLeft
from fairtrial.runner.models.replay import PaidReply
from fairtrial.runner.session import SessionResult, Work
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Spend, TaskRecord
from fairtrial.runner.store.rows import OUTAGE, Artifacts, Attempt, Outcome, Row, SessionKey
from fairtrial.runner.store.writer import RunWriter
from fairtrial.runner.worker.jobs import PrepareResult
from fairtrial.suites.task import Problem

# This many exclusions in a row for outages, with no success between, stop the run.
STREAK = 5


class Recorder:
    def __init__(
        self,
        writer: RunWriter,
        account: RunAccount,
        watcher: Watcher,
        left: WorkLeft,
        on_row: Callable[[Row], None],
    ) -> None:
        self._writer, self._account, self._watcher, self._on_row = writer, account, watcher, on_row
        self.folder, self.ungraded = RunFolder(writer.path), dict(left.ungraded)
        self.halted: str | None = None
        spent: list[Row | Attempt | Spend] = [
            *left.kept,
            *left.ungraded.values(),
            *self.folder.lost,
        ]
        for each in spent:
            if isinstance(each, Spend) or not each.copied_from:
                account.spending.carry_over(each.tokens, each.cost)
        account.spending.grading = self.ungraded
        self._resumed, self._planned = len(left.kept), len(left.kept) + len(left.sessions)
        self._outcomes = Counter(row.outcome for row in left.kept)
        self._worked_on = {row.task for row in left.kept if row.scope != "task"}
        self._worked_on |= {key.task for key, each in left.ungraded.items() if each.stop}
        # What is waiting for the next flush.
        self._attempts: dict[SessionKey, Attempt] = {}
        self._rows: list[Row] = []
        self._tasks: list[TaskRecord] = []
        self._lost: list[Spend] = []
        self._with_replies: set[SessionKey] = set()
        # An outage's exclusions wait here, by variant, until a success shows that it has passed.
        # If the run stops instead, they are given a stage that makes a resume run them again.
        self._held: dict[str, list[Callable[..., Row]]] = defaultdict(list)
        self._last_outage: dict[str, str] = {}
        self._streaks: Counter[str] = Counter()
        self._succeeded = {""} if self._worked_on else set()
        self._succeeded |= {row.variant for row in left.kept if row.has_work}
        self._warned: set[str] = set()
        self._failed_before = {row.key for row in left.redone if row.outcome == "excluded"}
        # Why tasks were left to a later run, while this one went on.
        self._unfinished: str | None = None

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason

    def paid_reply(self, reply: PaidReply) -> None:
        self._writer.add_reply(reply.session, reply.line)
        self._with_replies.add(reply.session)

    def replies(self, key: SessionKey) -> tuple[bytes, ...]:
        self._with_replies.add(key)
        return self.folder.replies(key)

    def drop_replies(self, key: SessionKey) -> None:
        self._writer.drop_replies(key)
        self._with_replies.discard(key)

    def prepared(self, result: PrepareResult) -> None:
        record, earlier = result.record, self.folder.tasks.get(result.record.task)
        warnings = set(result.warnings)
        if earlier and earlier.image_id != record.image_id:
            if record.task in self._worked_on:
                warnings.add(
                    f"{record.task} now runs on another image than its earlier sessions did."
                )
            else:
                record = record.model_copy(update={"replaces": True})
        for warning in warnings - self._warned:
            self._watcher.say(warning)
        self._warned |= warnings
        if record != earlier:
            self._tasks.append(record)
        self._success("")

    def save_files(self, work: Work) -> None:
        artifacts = Artifacts(work.submission.patch, work.trace)
        self._writer.save_work(work.attempt.key, artifacts, work.submission.collected)

    def work(self, work: Work) -> None:
        key = work.attempt.key
        self.save_files(work)
        for warning in {f"{key.variant} warns: {each}" for each in work.attempt.warnings}:
            if warning not in self._warned:
                self._watcher.say(warning)
                self._warned.add(warning)
        self._settle(key, shown=work.attempt, judging=self._is_judged(key))
        self.ungraded[key] = self._attempts[key] = work.attempt

    def session(self, result: SessionResult) -> None:
        row = result.row
        if result.record:
            self._tasks.append(result.record)
        self.ungraded.pop(row.key, None)
        self._attempts.pop(row.key, None)
        self._writer.save_test_log(row.key, result.test_log)
        self._settle(row.key, shown=None, judging=self._is_judged(row.key))
        self._rows.append(row)
        self._success(row.variant)

    def _is_judged(self, key: SessionKey) -> bool:
        group = self.folder.manifest.tasks[key.task].group
        return bool(group and group.judges)

    def _settle(
        self, key: SessionKey, shown: Attempt | None, judging: bool = False, in_flight: bool = False
    ) -> None:
        """What no row shows, such as a judge's calls, is still the run's spending."""
        spend = self._account.settle(key, in_flight=in_flight)
        if not (spend.tokens or spend.cost or in_flight or (shown and shown.tokens)):
            return
        if shown:
            cost = round((spend.cost or 0.0) - (shown.cost or 0.0), 9) or None
            tokens = spend.tokens - (shown.tokens or 0)
            spend = spend.model_copy(update={"tokens": tokens, "cost": cost})
        self._lost.append(spend.model_copy(update={"judging": judging and spend.tokens > 0}))

    def lose_attempt(self, key: SessionKey, *, in_flight: bool) -> None:
        self._settle(key, shown=None, in_flight=in_flight)

    def false_start(self, key: SessionKey, error: Exception) -> None:
        """The session gets no row, so the same command runs it once the cause is mended."""
        log = self.folder.path / self._writer.save_log(" ".join(map(str, key)), _log_of(error))
        self.halt(f"{key.variant} failed its first session, on {key.task}: {error}. See {log}")

    def exclude_task(self, problem: Problem, keys: Iterable[SessionKey], error: Exception) -> None:
        log = self._writer.save_log(problem.task.id, _log_of(error))
        rows = [self._exclusion(problem, key, error, "prepare", log, "task") for key in keys]
        if isinstance(error, TaskError):
            self._watcher.say(f"excluded {problem.task.id}: {error}")
        if isinstance(error, Outage):
            self._unfinished = self._unfinished or f"{problem.task.id}: {error}"
            rows = [partial(build, stage=OUTAGE) for build in rows]
        self._exclude("", rows, error)

    def exclude_session(self, problem: Problem, key: SessionKey, error: Exception) -> None:
        log = self._writer.save_log(" ".join(map(str, key)), _log_of(error))
        stage = "grade" if key in self.ungraded else "session"
        row = self._exclusion(problem, key, error, stage, log, "session")
        self._exclude(key.variant, [row], error)

    def finish(self) -> None:
        """Errors that no success followed may be an outage, unless an earlier run met them too."""
        if self._unfinished:
            self.halt(self._unfinished)
        for group, held in self._held.items():
            repeated = all(build().key in self._failed_before for build in held)
            if not (repeated and group in self._succeeded):
                self.halt(self._last_outage[group])
        for build in (each for held in self._held.values() for each in held):
            self._rows.append(build(stage=OUTAGE) if self.halted else build())
        self.flush()

    def flush(self) -> None:
        rows, tasks, lost, attempts = self._rows, self._tasks, self._lost, self._attempts
        self._rows, self._tasks, self._lost, self._attempts = [], [], [], {}
        self._writer.add_tasks(tasks)
        # A crash between these writes must overstate the spending, and never understate it.
        self._writer.add_lost(spend for spend in lost if spend.tokens >= 0)
        self._writer.add_ungraded(attempts.values())
        self._writer.add_rows(rows)
        self._writer.add_lost(spend for spend in lost if spend.tokens < 0)
        self._account.recorded(SessionKey(each.task, each.variant, each.trial) for each in lost)
        for key in self._with_replies.intersection([*attempts, *(row.key for row in rows)]):
            self.drop_replies(key)
        for row in rows:
            self._outcomes[row.outcome] += 1
            self._on_row(row)

    def progress(self, running: int, preparing: int) -> Progress:
        passed, failed, excluded = map(self._outcomes.__getitem__, get_args(Outcome))
        spent = (self._account.spending.tokens, self._account.spending.cost)
        return Progress(
            self._planned, passed, failed, excluded, self._resumed, running, preparing, *spent
        )

    def _exclusion(
        self, problem: Problem, key: SessionKey, error: Exception, stage: str, log: str, scope: str
    ) -> Callable[..., Row]:
        # The attempt stays on the row, so that its stored work is never paid for again.
        attempt = self.ungraded.get(key) or Attempt(**key._asdict())
        stage = error.stage if isinstance(error, TaskError) else stage
        cause = {"stage": stage, "reason": str(error), "scope": scope, "log": log}
        return partial(Row.of, attempt, outcome="excluded", task_hash=problem.content_hash, **cause)

    def _exclude(self, group: str, rows: list[Callable[..., Row]], error: Exception) -> None:
        if isinstance(error, TaskError):
            self._rows += (build() for build in rows)
            return
        self._held[group] += rows
        self._last_outage[group] = str(error)
        self._streaks[group] += 1
        if self._streaks[group] >= STREAK:
            self.halt(f"{STREAK} infrastructure errors in a row; the last: {error}")

    def _success(self, group: str) -> None:
        self._succeeded.add(group)
        self._streaks[group] = 0
        if not self.halted:
            self._rows += (build() for build in self._held.pop(group, []))


def _log_of(error: Exception) -> bytes:
    if isinstance(error, TaskError):
        return error.log or error.reason.encode(errors="replace")
    return "".join(traceback.format_exception(error)).encode(errors="replace")
