"""What becomes of a job that failed: it waits, runs again, is excluded, or stops the run."""

from collections import Counter

from fairtrial.errors import InfrastructureError, Outage, RunStopped, TaskError
from fairtrial.runner.agents.blame import Unserved
from fairtrial.runner.driver.admission import Admission
from fairtrial.runner.driver.outages import FIRST_JOB_SECONDS, WaitingJobs, gave_up, patience
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.executors.protocol import NodeLost
from fairtrial.runner.worker.jobs import Job, PrepareJob, SessionJob
from fairtrial.text import last_line

ATTEMPTS = 3


class Failures:
    def __init__(
        self, admission: Admission, recorder: Recorder, watcher: Watcher, max_wait: float | None
    ) -> None:
        self._admission, self._recorder, self._watcher = admission, recorder, watcher
        self._max_wait = max_wait
        self._attempts: Counter[object] = Counter()
        self.builds, self.sessions = WaitingJobs(), WaitingJobs()
        self._anything_worked = self._waited_in_vain = False

    @property
    def waiting_for(self) -> str | None:
        return self.sessions.cause or self.builds.cause

    def worked(self, subject: object) -> None:
        """Grading gets tries of its own, since by then the agent has been paid for."""
        del self._attempts[subject]
        self._anything_worked = True
        self._waited_in_vain &= not isinstance(subject, str)
        if self.builds.worked(subject) or self.sessions.worked(subject):
            self._watcher.say("The outage is over.")

    def failed(self, job: Job, error: Exception) -> None:
        if not isinstance(error, (InfrastructureError, TaskError, RunStopped)):
            cause, error = error, InfrastructureError(f"unexpected {error!r}")
            error.__cause__ = cause
            self._attempts[job.subject] = ATTEMPTS
        if not isinstance(error, Outage):
            self._attempts[job.subject] += 1
            # A service that turns a job down is up.
            self.builds.worked(job.subject)
            self.sessions.worked(job.subject)
        again = isinstance(error, InfrastructureError) and self._attempts[job.subject] < ATTEMPTS
        if isinstance(job, SessionJob):
            self._session_failed(job, error, again=again)
        elif isinstance(error, Outage):
            self._build_met_outage(job, error)
        elif again or isinstance(error, RunStopped):
            self._admission.schedule.prepare_again(job.subject)
        else:
            self._exclude_task(job, error)

    def _session_failed(self, job: SessionJob, error: Exception, *, again: bool) -> None:
        key, admission, recorder = job.key, self._admission, self._recorder
        recorder.lose_attempt(key, in_flight=isinstance(error, NodeLost))
        if isinstance(error, Outage):
            if reason := self._wait(self.sessions, job, error):
                recorder.halt(reason)
        elif admission.rehearsal.stops_the_run(key, error):
            recorder.false_start(key, error)
            admission.leave_for_later(key)
        elif isinstance(error, Unserved | RunStopped):
            if isinstance(error, Unserved):
                recorder.halt(str(error))
            admission.leave_for_later(key)
        elif again:
            # A stored reply may be what leads to the error, so the last try starts afresh.
            if self._attempts[key] == ATTEMPTS - 1 and not isinstance(error, NodeLost):
                recorder.drop_replies(key)
            admission.again(key)
        else:
            admission.exclude(key)
            recorder.exclude_session(job.problem, key, error)

    def _build_met_outage(self, job: PrepareJob, error: Outage) -> None:
        """The other tasks go on after the wait, since the host may be needed by these alone."""
        self._admission.schedule.put_off(job.subject)
        if self._waited_in_vain:
            self._exclude_task(job, error)
        elif reason := self._wait(self.builds, job, error):
            waiting, self.builds, self._waited_in_vain = self.builds.jobs, WaitingJobs(), True
            for each in waiting:
                self._exclude_task(each, Outage(reason).with_traceback(error.__traceback__))

    def _wait(self, waiting: WaitingJobs, job: Job, error: Outage) -> str | None:
        """Returns why the run waits no longer, once that is so."""
        cause = last_line(str(error), 300)
        longest = patience(self._max_wait, None if self._anything_worked else FIRST_JOB_SECONDS)
        began = waiting.add(job, cause)
        if waiting.seconds >= longest:
            return gave_up(cause, longest)
        if began:
            self._watcher.say(f"Waiting out an outage, for up to {longest:.0f} s: {cause}")
        return None

    def _exclude_task(self, job: Job, error: Exception) -> None:
        keys = self._admission.schedule.drop(job.problem.task.id)
        for key in keys:
            self._admission.exclude(key)
        self._recorder.exclude_task(job.problem, keys, error)
