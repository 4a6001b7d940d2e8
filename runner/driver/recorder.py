"""Turns results into stored rows, and decides when outages mean that the run should stop."""

import dataclasses
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from fairtrial.errors import TaskError
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.progress import Progress, Watcher
from fairtrial.runner.store import folder
from fairtrial.runner.store.manifest import Spend, TaskRecord
from fairtrial.runner.store.rows import OUTAGE, Artifacts, Row, SessionKey
from fairtrial.runner.store.writer import RunWriter
from fairtrial.runner.worker.jobs import Finished, Prepared, SessionResult
from fairtrial.suites.task import Problem

# This many exclusions in a row for outages, with no success between, stop the run.
STREAK = 5


class Recorder:
    def __init__(
        self,
        writer: RunWriter,
        account: RunAccount,
        watcher: Watcher,
        *,
        start: Progress,
        known_tasks: Mapping[str, TaskRecord],
        ungraded: Mapping[SessionKey, Row],
        on_row: Callable[[Row], None],
    ) -> None:
        self._writer, self._account, self._watcher = writer, account, watcher
        self._start, self._known_tasks, self._on_row = start, known_tasks, on_row
        self._outcomes: Counter[str] = Counter()
        self.ungraded = dict(ungraded)
        self._newly_ungraded: list[Row] = []
        self._rows: list[Row] = []
        self._tasks: list[TaskRecord] = []
        self._lost: list[Spend] = []
        # An outage's exclusions wait here, by what they have in common, until a success shows
        # them to be isolated. If the run stops instead, they are marked for a resume to redo.
        self._held: dict[str, list[Row]] = defaultdict(list)
        self._streaks: Counter[str] = Counter()
        self._succeeded: set[str] = set()
        self._warned: set[str] = set()
        self.halted: str | None = None

    def prepared(self, result: Prepared) -> None:
        record, earlier = result.record, self._known_tasks.get(result.record.task)
        warnings = set(result.warnings)
        if earlier and earlier.image_id != record.image_id:
            warnings.add(f"{record.task} now runs on another image than its earlier sessions did.")
        for warning in warnings - self._warned:
            self._watcher.say(warning)
        self._warned |= warnings
        if record != earlier:
            self._tasks.append(record)
        self._success("")

    def work(self, work: Finished) -> None:
        assert work.row
        self._writer.save_work(work.row, Artifacts(work.evidence.patch, work.trace))
        self._settle(work.row.key, shown=work.row)
        self.ungraded[work.row.key] = work.row
        self._newly_ungraded.append(work.row)

    def session(self, result: SessionResult) -> None:
        row, log = result.row, result.artifacts.test_log
        if result.prepared_anew:
            self._tasks.append(result.prepared_anew.record)
        if row.outcome == "excluded":
            place = str(folder.session_dir(row.key) / folder.TEST_LOG)
            row, log = row.model_copy(update={"log": place}), log or (row.reason or "").encode()
        stored_before = self.ungraded.pop(row.key, None)
        if not stored_before:
            self._writer.save_work(row, result.artifacts)
        self._writer.save_test_log(row, log)
        self._settle(row.key, shown=None if stored_before else row)
        self._rows.append(row)
        self._success(row.variant)

    def _settle(self, key: SessionKey, shown: Row | None) -> None:
        """What no row shows, such as a judge's calls, is still the run's spending."""
        spend = self._account.settle(key, finished=shown is not None)
        if shown:
            cost = (spend.cost or 0.0) - (shown.cost or 0.0)
            beside = {"tokens": max(0, spend.tokens - (shown.tokens or 0))}
            spend = spend.model_copy(update=beside | {"cost": cost if cost > 1e-9 else None})
        self._lost.append(spend)

    def lose_attempt(self, key: SessionKey) -> None:
        self._settle(key, shown=None)

    def exclude_task(self, problem: Problem, keys: Iterable[SessionKey], error: Exception) -> None:
        task = problem.task.id
        stage = error.stage if isinstance(error, TaskError) else "prepare"
        log = self._writer.save_log(task, _log_of(error))
        rows = [self._excluded(problem, key, stage, str(error), log, "task") for key in keys]
        if isinstance(error, TaskError):
            self._watcher.say(f"excluded {task}: {error}")
            self._rows += rows
        else:
            self._held[""] += rows
            self._outage("", str(error))

    def exclude_session(self, problem: Problem, key: SessionKey, error: Exception) -> None:
        stage = error.stage if isinstance(error, TaskError) else "session"
        stage = "grade" if stage == "session" and key in self.ungraded else stage
        log = self._writer.save_log(" ".join(map(str, key)), _log_of(error))
        row = self._excluded(problem, key, stage, str(error), log, "session")
        if isinstance(error, TaskError):
            self._rows.append(row)
        else:
            self._held[key.variant].append(row)
            self._outage(key.variant, str(error))

    def finish(self) -> None:
        """A part of the run that never once worked has an outage, however few its sessions."""
        for group, held in self._held.items():
            if held and group not in self._succeeded:
                self.halted = self.halted or held[-1].reason
        for row in (row for held in self._held.values() for row in held):
            self._rows.append(row.model_copy(update={"stage": OUTAGE}) if self.halted else row)
        self.flush()

    def flush(self) -> None:
        rows, tasks, lost = self._rows, self._tasks, self._lost
        self._rows, self._tasks, self._lost = [], [], []
        self._writer.add_tasks(tasks)
        self._writer.add_lost(lost)
        self._writer.add_ungraded(self._newly_ungraded)
        self._newly_ungraded.clear()
        self._writer.add_rows(rows)
        for row in rows:
            self._outcomes[row.outcome] += 1
            self._on_row(row)

    def progress(self, running: int, preparing: int) -> Progress:
        return dataclasses.replace(
            self._start,
            passed=self._start.passed + self._outcomes["pass"],
            failed=self._start.failed + self._outcomes["fail"],
            excluded=self._start.excluded + self._outcomes["excluded"],
            running=running,
            preparing=preparing,
            tokens=self._account.tokens,
            cost=self._account.cost,
        )

    def _excluded(
        self, problem: Problem, key: SessionKey, stage: str, reason: str, log: str, scope: str
    ) -> Row:
        # The agent's account stays on the row, so that its stored work is never paid for again.
        row = self.ungraded.get(key) or Row(**key._asdict(), outcome="excluded")
        where = {"log": log, "task_hash": problem.content_hash}
        return row.excluded(stage, reason, scope).model_copy(update=where)

    def _outage(self, group: str, reason: str) -> None:
        self._streaks[group] += 1
        if self._streaks[group] >= STREAK:
            self.halted = (
                self.halted or f"{STREAK} infrastructure errors in a row; the last: {reason}"
            )

    def _success(self, group: str) -> None:
        self._succeeded.add(group)
        self._streaks[group] = 0
        if not self.halted:
            self._rows += self._held.pop(group, [])


def _log_of(error: Exception) -> bytes:
    if isinstance(error, TaskError):
        return error.log or error.reason.encode(errors="replace")
    return "".join(traceback.format_exception(error)).encode(errors="replace")
