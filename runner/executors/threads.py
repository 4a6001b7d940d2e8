"""Jobs on threads of this process."""

from collections.abc import Mapping
from concurrent.futures import Future

import psutil

from fairtrial.runner.executors import capacity
from fairtrial.runner.executors.protocol import ExecutorSetup
from fairtrial.runner.worker.jobs import Job, JobResult
from fairtrial.runner.worker.worker import Worker
from fairtrial.threads import in_background, usable_cpus


class ThreadExecutor:
    def __init__(self, setup: ExecutorSetup) -> None:
        self._worker = Worker(setup.assignment, setup.account, setup.checkpoint)
        memory = psutil.virtual_memory().total
        self.session_slots = capacity.session_slots(setup, usable_cpus(), memory)
        self.prepare_slots = capacity.prepare_slots(usable_cpus(), self.session_slots)

    def describe(self) -> Mapping[str, str]:
        return self._worker.preparer.backend.describe()

    def submit(self, job: Job) -> Future[JobResult]:
        return in_background(lambda: self._worker.handle(job))

    def expect(self, sessions: int) -> None:
        """One machine neither grows nor shrinks."""

    def close(self) -> None:
        self._worker.preparer.close()
