"""Turns results into stored rows, and decides when outages mean that the run should stop."""

import dataclasses
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from fairtrial.runner.account import RunAccount
from fairtrial.runner.jobs import Prepared, SessionResult
from fairtrial.runner.progress import Progress, Watcher
from fairtrial.runner.store import folder
from fairtrial.runner.store.manifest import Spend, TaskRecord
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.store.writer import RunWriter
from fairtrial.suites.errors import TaskError
from fairtrial.suites.tasks import Problem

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
        on_row: Callable[[Row], None],
    ) -> None:
        self._writer, self._account, self._watcher = writer, account, watcher
        self._start, self._known_tasks, self._on_row = start, known_tasks, on_row
        self._outcomes: Counter[str] = Counter()
        self._rows: list[Row] = []
        self._tasks: list[TaskRecord] = []
        self._lost: list[Spend] = []
        # An outage's exclusions wait here, by what they have in common, until a success shows
        # them to be isolated. If the run stops instead, those sessions simply remain to be run.
        self._held: dict[str, list[list[Row]]] = defaultdict(list)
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

    def session(self, result: SessionResult, *, agent_ran: bool) -> None:
        row = result.row
        if row.outcome == "excluded" and result.artifacts.test_log:
            row = row.model_copy(update={"log": str(folder.session_dir(row.key) / folder.TEST_LOG)})
        elif row.outcome == "excluded":
            row = row.model_copy(update={"log": self._session_log(row.key, row.reason or "")})
        self._writer.save_artifacts(row, result.artifacts)
        spend = self._account.settle(row.key, finished=True)
        # What the row does not show, such as a judge's calls, is still the run's spending.
        tokens = spend.tokens - ((row.tokens or 0) if agent_ran else 0)
        cost = (spend.cost or 0.0) - ((row.cost or 0.0) if agent_ran else 0.0)
        if tokens > 0:
            beside = {"tokens": tokens, "cost": cost if cost > 0 else None}
            self._lost.append(spend.model_copy(update=beside))
        self._rows.append(row)
        if result.outage:
            self._outage(row.variant, row.reason or "")
        else:
            self._success(row.variant)

    def lose_attempt(self, key: SessionKey) -> None:
        self._lost.append(self._account.settle(key, finished=False))

    def exclude_task(self, problem: Problem, keys: Iterable[SessionKey], error: Exception) -> None:
        task = problem.task.id
        stage = error.stage if isinstance(error, TaskError) else "prepare"
        log = self._writer.save_log(task, _log_of(error))
        rows = [_excluded(problem, key, stage, str(error), log, "task") for key in keys]
        if isinstance(error, TaskError):
            self._watcher.say(f"excluded {task}: {error}")
            self._rows += rows
        else:
            self._held[""].append(rows)
            self._outage("", str(error))

    def exclude_session(self, problem: Problem, key: SessionKey, error: Exception) -> None:
        stage = error.stage if isinstance(error, TaskError) else "session"
        log = self._session_log(key, _log_of(error).decode(errors="replace"))
        row = _excluded(problem, key, stage, str(error), log, "session")
        if isinstance(error, TaskError):
            self._rows.append(row)
        else:
            self._held[key.variant].append([row])
            self._outage(key.variant, str(error))

    def finish(self) -> None:
        """A part of the run that never once worked has an outage, however few its sessions."""
        for group, held in self._held.items():
            if held and group not in self._succeeded:
                self.halted = self.halted or held[-1][0].reason
        if not self.halted:
            for group in list(self._held):
                self._success(group)
        self.flush()

    def flush(self) -> None:
        rows, tasks, lost = self._rows, self._tasks, self._lost
        self._rows, self._tasks, self._lost = [], [], []
        self._writer.add_tasks(tasks)
        self._writer.add_lost(lost)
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

    def _session_log(self, key: SessionKey, text: str) -> str:
        return self._writer.save_log(" ".join(map(str, key)), text.encode(errors="replace"))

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
            self._rows += [row for rows in self._held.pop(group, []) for row in rows]


def _excluded(
    problem: Problem, key: SessionKey, stage: str, reason: str, log: str, scope: str
) -> Row:
    where = {"stage": stage, "log": log, "scope": scope, "task_hash": problem.content_hash}
    return Row.model_validate(key._asdict() | {"outcome": "excluded", "reason": reason} | where)


def _log_of(error: Exception) -> bytes:
    if isinstance(error, TaskError):
        return error.log or error.reason.encode(errors="replace")
    return "".join(traceback.format_exception(error)).encode(errors="replace")
