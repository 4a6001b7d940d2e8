"""Keeps an executor busy until the schedule is done, or the run has to stop."""

import queue
import shutil
import time
from concurrent.futures import Future
from dataclasses import replace

from fairtrial.errors import InputError, RunStopped
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.admission import Admission
from fairtrial.runner.driver.draining import first_signal_calls
from fairtrial.runner.driver.failures import Failures
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.driver.work_left import WorkLeft
from fairtrial.runner.executors.protocol import Executor
from fairtrial.runner.models.replay import PaidReply
from fairtrial.runner.session import Work
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.judges import Judgement
from fairtrial.runner.verifiers.submission import stored_submission
from fairtrial.runner.worker.jobs import Job, JobResult, PrepareJob, PrepareResult, SessionJob
from fairtrial.text import count
from fairtrial.threads import TICK_SECONDS

MIN_FREE_BYTES = 64 * 2**20
_CHORE_SECONDS = 2.0
_WATCH_SECONDS = 0.02

# What workers send to the driver: what is paid for as soon as it exists, and each job's result.
Delivery = PaidReply | Work | tuple[Job, Future[JobResult]]
Inbox = queue.SimpleQueue[Delivery]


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
        self._admission = Admission(plan, left, account.spending)
        self._failures = Failures(self._admission, recorder, watcher, plan.spending.max_wait)
        self._judged = (
            {} if plan.run.regrade else {row.key: Judgement.of(row) for row in left.redone}
        )
        self._running: set[SessionKey] = set()
        self._preparing, self._crowded = 0, False
        self._last_chores = float("-inf")

    def drive(self) -> str | None:
        """Returns why it stopped short, if it did. Raises KeyboardInterrupt once it has drained."""
        try:
            with first_signal_calls(lambda: setattr(self._account, "draining", True)):
                while not self._account.draining and self._has_work_after_starting_jobs():
                    self._collect()
                if self._account.draining:
                    self._drain()
            self._recorder.finish()
        finally:
            self._account.stop()
            self._keep_what_finished()
        if self._admission.left and not self._recorder.halted:
            return self._account.spending.cap_reached
        return self._recorder.halted

    def _has_work_after_starting_jobs(self) -> bool:
        recorder, admission, path = self._recorder, self._admission, self._recorder.folder.path
        self._do_chores()
        if admission.left and shutil.disk_usage(path).free < MIN_FREE_BYTES:
            recorder.halt(f"the disk that holds {path} is nearly full")
        if self._account.gave_up:
            recorder.halt(self._account.gave_up)
        if not recorder.halted:
            self._start_jobs()
        self._show_progress()
        if recorder.halted:
            return bool(self._running or self._preparing)
        needs_tasks = admission.schedule.left and not admission.out_of_money
        awaiting_tasks = self._failures.builds.jobs or not self._executor.session_slots
        waiting = self._failures.sessions.jobs or (needs_tasks and awaiting_tasks)
        return bool(self._running or self._preparing or waiting)

    def _drain(self) -> None:
        """Waits for the sessions that cost money. The others are cheap to run again."""
        if paid := self._paid_sessions():
            self._watcher.say(
                f"Starting nothing new, and waiting for {count(paid, 'paid session')}. "
                "Interrupt again to end them now."
            )
        while self._paid_sessions():
            self._show_progress()
            self._collect()
        if self._running or self._admission.left or self._failures.sessions.jobs:
            raise KeyboardInterrupt

    def _paid_sessions(self) -> int:
        return sum(key.variant in self._admission.paid for key in self._running)

    def _start_jobs(self) -> None:
        admission, failures = self._admission, self._failures
        slots, builders = self._executor.session_slots, self._executor.prepare_slots
        for job in reversed([*failures.builds.due(), *failures.sessions.due()]):
            if isinstance(job, SessionJob):
                self._submit(self._session_job(job.key))
            else:
                admission.schedule.prepare_again(job.subject)
        # Under `--stop-early`, sessions far ahead of the order may turn out to be wasted.
        lead = 8 * slots + 64 if self._plan.early_stop else None
        waiting = len(failures.sessions.jobs)
        while key := admission.next_session(len(self._running) + waiting, slots, lead):
            self._submit(self._session_job(key))
        ahead = slots + 2 * builders
        while self._preparing < builders and not (admission.out_of_money and not self._running):
            if (task := admission.schedule.task_to_prepare(1 if self._crowded else ahead)) is None:
                break
            unfinished = admission.schedule.soon_needed(ahead) | {key.task for key in self._running}
            self._submit(PrepareJob(self._plan.problems[task], frozenset(unfinished)))

    def _session_job(self, key: SessionKey) -> SessionJob:
        work = self._finished_work(key)
        paid = not work and key.variant in self._admission.paid
        replies = self._recorder.replies(key) if paid else ()
        return SessionJob(self._plan.problems[key.task], key, work, replies)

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
        if isinstance(job, SessionJob):
            self._running.add(job.key)
        else:
            self._preparing += 1
        self._executor.submit(job).add_done_callback(lambda future: self._inbox.put((job, future)))

    def _collect(self) -> None:
        patience = _WATCH_SECONDS if self._admission.rehearsal.held else TICK_SECONDS
        try:
            self._take(self._inbox.get(timeout=patience))
        except queue.Empty:
            return
        # Whatever else has arrived shares one write to disk.
        for _ in range(self._inbox.qsize()):
            self._take(self._inbox.get())
        self._recorder.flush()

    def _take(self, delivery: Delivery) -> None:
        if isinstance(delivery, PaidReply):
            self._recorder.paid_reply(delivery)
        elif isinstance(delivery, Work):
            self._admission.worked(delivery.attempt)
            self._failures.worked(delivery.attempt.key)
            self._recorder.work(delivery)
        else:
            self._job_ended(*delivery)

    def _job_ended(self, job: Job, future: Future[JobResult]) -> None:
        if isinstance(job, SessionJob):
            self._running.remove(job.key)
        else:
            self._preparing -= 1
        try:
            result = future.result()
        except InputError:
            raise
        except Exception as error:
            # A signal to the whole process group can end a job's own programs too.
            self._failures.failed(job, RunStopped() if self._account.draining else error)
            return
        self._failures.worked(job.subject)
        if isinstance(result, PrepareResult):
            self._crowded = result.crowded
            self._recorder.prepared(result)
            self._admission.schedule.mark_ready(job.problem.task.id)
        else:
            self._recorder.session(result)

    def _show_progress(self) -> None:
        progress = self._recorder.progress(len(self._running), self._preparing)
        waiting_for = self._failures.waiting_for or next(iter(self._account.down.copy()), None)
        self._watcher.update(replace(progress, waiting_for=waiting_for))

    def _do_chores(self) -> None:
        if time.monotonic() - self._last_chores < _CHORE_SECONDS:
            return
        self._last_chores = time.monotonic()
        more = 0 if self._admission.out_of_money else self._admission.schedule.left
        self._executor.expect(more + len(self._running))

    def _keep_what_finished(self) -> None:
        while not self._inbox.empty():
            delivery = self._inbox.get()
            if not isinstance(delivery, tuple) or delivery[1].exception() is None:
                self._take(delivery)
        for key in self._account.spending.unsettled():
            self._recorder.lose_attempt(key, in_flight=True)
        self._recorder.flush()
