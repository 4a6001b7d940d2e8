"""Keeps an executor busy until the schedule is done, retrying what an outage cost."""

import queue
import shutil
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from fairtrial.errors import InfrastructureError, InputError, RunStopped, TaskError
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.driver.schedule import Schedule
from fairtrial.runner.executors.protocol import Executor
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.store.writer import RunWriter
from fairtrial.runner.verifiers.evidence import stored_evidence
from fairtrial.runner.worker.jobs import Finished, Job, Prepare, Prepared, Result, Session
from fairtrial.suites.task import Problem
from fairtrial.threads import TICK_SECONDS

ATTEMPTS = 3
MIN_FREE_BYTES = 64 * 2**20
_CHORE_SECONDS = 2.0


@dataclass
class Driver:
    problems: Mapping[str, Problem]
    schedule: Schedule
    executor: Executor
    recorder: Recorder
    writer: RunWriter
    account: RunAccount
    watcher: Watcher
    # For `grade`: the work to be graded, in place of agents.
    predictions: Mapping[SessionKey, Finished]
    # Under `--stop-early`, sessions far past the planned prefix may turn out to be wasted.
    keep_order: bool = False

    def __post_init__(self) -> None:
        self._done: queue.SimpleQueue[tuple[Job, Future[Result]]] = queue.SimpleQueue()
        self._running = self._preparing = 0
        self._folder = RunFolder(self.writer.path)
        self._ending = False
        self._attempts: Counter[object] = Counter()
        self._last_chores = float("-inf")

    def drive(self) -> str | None:
        """Returns why it stopped short, if it did."""
        try:
            while True:
                self._do_chores()
                if self.schedule.left and shutil.disk_usage(self.writer.path).free < MIN_FREE_BYTES:
                    self.recorder.halted = f"the disk that holds {self.writer.path} is nearly full"
                if not self.recorder.halted:
                    self._start_jobs()
                self.watcher.update(self.recorder.progress(self._running, self._preparing))
                if not (self._running or self._preparing) and not self._awaiting_a_node():
                    break
                self._collect()
            self.recorder.finish()
        finally:
            self.account.stop()
            self._keep_what_finished()
        if self.schedule.left and not self.recorder.halted:
            return f"--max-cost is reached: ${self.account.cost or 0:.2f} spent"
        return self.recorder.halted

    def _awaiting_a_node(self) -> bool:
        idle = self.schedule.left and not (self.recorder.halted or self.account.exhausted)
        return bool(idle) and not self.executor.session_slots

    def _start_jobs(self) -> None:
        slots, builders = self.executor.session_slots, self.executor.prepare_slots
        lead = 8 * slots + 64 if self.keep_order else None
        while self._running < slots and self.account.affords_another(self._running):
            if (key := self.schedule.next_session(lead)) is None:
                break
            self._running += 1
            self._submit(Session(self.problems[key.task], key, self._finished(key)))
        while self._preparing < builders and not self.account.exhausted:
            if (task := self.schedule.task_to_prepare(ahead=slots + 2 * builders)) is None:
                break
            self._preparing += 1
            self._submit(Prepare(self.problems[task]))

    def _finished(self, key: SessionKey) -> Finished | None:
        if key not in self.recorder.ungraded:
            return self.predictions.get(key)
        trace = self._folder.trace(key)
        evidence = stored_evidence(self._folder.patch(key), trace)
        return Finished(evidence, self.recorder.ungraded[key], trace)

    def _submit(self, job: Job) -> None:
        self.executor.submit(job).add_done_callback(lambda future: self._done.put((job, future)))

    def _collect(self) -> None:
        try:
            self._take(*self._done.get(timeout=TICK_SECONDS))
        except queue.Empty:
            return
        # Whatever else has finished shares one write to disk.
        for _ in range(self._done.qsize()):
            self._take(*self._done.get())
        self.recorder.flush()

    def _take(self, job: Job, future: Future[Result]) -> None:
        if isinstance(job, Prepare):
            self._preparing -= 1
        else:
            self._running -= 1
        try:
            result = future.result()
        except InputError:
            raise
        except Exception as error:
            self._failed(job, error)
            return
        if isinstance(result, Prepared):
            self.recorder.prepared(result)
            self.schedule.mark_ready(job.problem.task.id)
        elif isinstance(result, Finished):
            assert isinstance(job, Session)
            self.recorder.work(result)
            # Grading gets tries of its own, since by now the agent has been paid for.
            del self._attempts[job.key]
            if not self._ending:
                self._running += 1
                self._submit(Session(job.problem, job.key, result))
        else:
            self.recorder.session(result)

    def _failed(self, job: Job, error: Exception) -> None:
        task = job.problem.task.id
        subject = task if isinstance(job, Prepare) else job.key
        self._attempts[subject] += not isinstance(error, RunStopped)
        again = isinstance(error, RunStopped) or (
            isinstance(error, InfrastructureError) and self._attempts[subject] < ATTEMPTS
        )
        if not isinstance(error, (InfrastructureError, TaskError, RunStopped)):
            cause, error = error, InfrastructureError(f"unexpected {error!r}")
            error.__cause__ = cause
        if isinstance(job, Session):
            self.recorder.lose_attempt(job.key)
            if again:
                self.schedule.session_again(job.key)
            else:
                self.recorder.exclude_session(job.problem, job.key, error)
        elif again:
            self.schedule.prepare_again(task)
        else:
            self.recorder.exclude_task(job.problem, self.schedule.drop(task), error)

    def _do_chores(self) -> None:
        if time.monotonic() - self._last_chores < _CHORE_SECONDS:
            return
        self._last_chores = time.monotonic()
        self.executor.expect(self.schedule.left + self._running)
        self.writer.save_under_way(self.account.unsettled())

    def _keep_what_finished(self) -> None:
        self._ending = True
        while not self._done.empty():
            job, future = self._done.get()
            if future.exception() is None:
                self._take(job, future)
        for spend in self.account.unsettled():
            self.recorder.lose_attempt(SessionKey(spend.task, spend.variant, spend.trial))
        self.recorder.flush()
        self.writer.save_under_way([])
