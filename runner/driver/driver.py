"""Keeps an executor busy until the schedule is done, retrying what an outage cost."""

import queue
import shutil
import time
from collections import Counter
from concurrent.futures import Future

from fairtrial.errors import InfrastructureError, InputError, RunStopped, TaskError
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.driver.rehearsal import Rehearsal
from fairtrial.runner.driver.schedule import Schedule
from fairtrial.runner.driver.work_left import WorkLeft
from fairtrial.runner.executors.protocol import Executor
from fairtrial.runner.session import Work
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.judges import Judgement
from fairtrial.runner.verifiers.submission import stored_submission
from fairtrial.runner.worker.jobs import Job, JobResult, PrepareJob, PrepareResult, SessionJob
from fairtrial.threads import TICK_SECONDS

ATTEMPTS = 3
MIN_FREE_BYTES = 64 * 2**20
_CHORE_SECONDS = 2.0
_WATCH_SECONDS = 0.02

# What workers send to the driver: an agent's work as soon as it is done, and each job's result.
Inbox = queue.SimpleQueue[Work | tuple[Job, Future[JobResult]]]


class Driver:
    def __init__(
        self,
        plan: Plan,
        left: WorkLeft,
        executor: Executor,
        inbox: Inbox,
        recorder: Recorder,
        account: RunAccount,
        watcher: Watcher,
    ) -> None:
        self._plan, self._executor, self._inbox = plan, executor, inbox
        self._recorder, self._account, self._watcher = recorder, account, watcher
        wanted = plan.early_stop.wanted if plan.early_stop else lambda _: True
        self._schedule = Schedule(left.sessions, lambda key: key in left.ungraded or wanted(key))
        self._judged = (
            {} if plan.run.regrade else {row.key: Judgement.of(row) for row in left.redone}
        )
        paid = (name for name, each in plan.assignment.lineup.variants.items() if each.models)
        proven = (row.variant for row in left.kept if row.has_work)
        self._rehearsal = Rehearsal(paid, proven, account.calls_served)
        self._running = self._preparing = 0
        self._attempts: Counter[object] = Counter()
        self._last_chores = float("-inf")

    def drive(self) -> str | None:
        """Returns why it stopped short, if it did."""
        recorder, schedule, path = self._recorder, self._schedule, self._recorder.folder.path
        try:
            while True:
                self._do_chores()
                if schedule.left and shutil.disk_usage(path).free < MIN_FREE_BYTES:
                    recorder.halted = f"the disk that holds {path} is nearly full"
                for key in self._rehearsal.released():
                    schedule.session_again(key)
                if not recorder.halted:
                    self._start_jobs()
                self._watcher.update(recorder.progress(self._running, self._preparing))
                if not (self._running or self._preparing or self._awaiting_a_node()):
                    break
                self._collect()
            recorder.finish()
        finally:
            self._account.stop()
            self._keep_what_finished()
        if schedule.left and not recorder.halted:
            return f"--max-cost is reached: ${self._account.cost or 0:.2f} spent"
        return recorder.halted

    def _awaiting_a_node(self) -> bool:
        idle = self._schedule.left and not (self._recorder.halted or self._account.exhausted)
        return bool(idle) and not self._executor.session_slots

    def _start_jobs(self) -> None:
        slots, builders = self._executor.session_slots, self._executor.prepare_slots
        # Under `--stop-early`, sessions far ahead of the order may turn out to be wasted.
        lead = 8 * slots + 64 if self._plan.early_stop else None
        # A session that waits for a rehearsal keeps its slot, so that no variant runs far ahead.
        while (taken := self._running + self._rehearsal.held) < slots:
            if not self._account.affords_another(taken):
                break
            if (key := self._schedule.next_session(lead)) is None:
                break
            if (work := self._finished_work(key)) or not self._rehearsal.holds(key):
                self._running += 1
                self._submit(SessionJob(self._plan.problems[key.task], key, work))
        while self._preparing < builders and not self._account.exhausted:
            if (task := self._schedule.task_to_prepare(ahead=slots + 2 * builders)) is None:
                break
            self._preparing += 1
            self._submit(PrepareJob(self._plan.problems[task]))

    def _finished_work(self, key: SessionKey) -> Work | None:
        if prediction := self._plan.predictions.get(key):
            self._recorder.save_files(prediction)
            return prediction
        if (attempt := self._recorder.ungraded.get(key)) is None:
            return None
        run = self._recorder.folder
        trace, had_reference = (
            run.trace(key),
            self._plan.manifest.variants[key.variant].has_reference,
        )
        submission = stored_submission(run, key, trace)
        return Work(attempt, submission, trace, had_reference, self._judged.get(key, Judgement()))

    def _submit(self, job: Job) -> None:
        self._executor.submit(job).add_done_callback(lambda future: self._inbox.put((job, future)))

    def _collect(self) -> None:
        try:
            self._take(
                self._inbox.get(timeout=_WATCH_SECONDS if self._rehearsal.held else TICK_SECONDS)
            )
        except queue.Empty:
            return
        # Whatever else has arrived shares one write to disk.
        for _ in range(self._inbox.qsize()):
            self._take(self._inbox.get())
        self._recorder.flush()

    def _take(self, message: Work | tuple[Job, Future[JobResult]]) -> None:
        if isinstance(message, Work):
            self._recorder.work(message)
            self._rehearsal.worked(message.attempt.key)
            # Grading gets tries of its own, since by now the agent has been paid for.
            del self._attempts[message.attempt.key]
            return
        job, future = message
        self._preparing -= isinstance(job, PrepareJob)
        self._running -= isinstance(job, SessionJob)
        try:
            result = future.result()
        except InputError:
            raise
        except Exception as error:
            self._failed(job, error)
            return
        if isinstance(result, PrepareResult):
            self._recorder.prepared(result)
            self._schedule.mark_ready(job.problem.task.id)
        else:
            self._recorder.session(result)

    def _failed(self, job: Job, error: Exception) -> None:
        task = job.problem.task.id
        subject = task if isinstance(job, PrepareJob) else job.key
        self._attempts[subject] += not isinstance(error, RunStopped)
        again = isinstance(error, RunStopped) or (
            isinstance(error, InfrastructureError) and self._attempts[subject] < ATTEMPTS
        )
        if not isinstance(error, (InfrastructureError, TaskError, RunStopped)):
            cause, error = error, InfrastructureError(f"unexpected {error!r}")
            error.__cause__ = cause
        if isinstance(job, SessionJob):
            self._recorder.lose_attempt(job.key)
            if self._rehearsal.stops_the_run(job.key, error):
                self._recorder.false_start(job.key, error)
                again = True
            if again:
                self._schedule.session_again(job.key)
            else:
                self._recorder.exclude_session(job.problem, job.key, error)
        elif again:
            self._schedule.prepare_again(task)
        else:
            self._recorder.exclude_task(job.problem, self._schedule.drop(task), error)

    def _do_chores(self) -> None:
        if time.monotonic() - self._last_chores < _CHORE_SECONDS:
            return
        self._last_chores = time.monotonic()
        self._executor.expect(self._schedule.left + self._running)
        self._recorder.save_spending()

    def _keep_what_finished(self) -> None:
        while not self._inbox.empty():
            message = self._inbox.get()
            if isinstance(message, Work) or message[1].exception() is None:
                self._take(message)
        for spend in self._account.unsettled():
            self._recorder.lose_attempt(SessionKey(spend.task, spend.variant, spend.trial))
        self._recorder.flush()
        self._recorder.save_spending()
