"""Jobs on threads of this process."""

from collections.abc import Mapping
from concurrent.futures import Future

import psutil

from fairtrial.runner.executors import capacity
from fairtrial.runner.models.budget import Account
from fairtrial.runner.worker.jobs import Assignment, Job, Result
from fairtrial.runner.worker.worker import Worker
from fairtrial.threads import in_background, usable_cpus


class InProcess:
    def __init__(self, assignment: Assignment, account: Account) -> None:
        self._worker = Worker(assignment, account)
        memory = psutil.virtual_memory().total
        self.session_slots = capacity.session_slots(assignment, usable_cpus(), memory)
        self.prepare_slots = capacity.prepare_slots(usable_cpus(), self.session_slots)

    def describe(self) -> Mapping[str, str]:
        return self._worker.bench.backend.describe()

    def submit(self, job: Job) -> Future[Result]:
        return in_background(lambda: self._worker.handle(job))

    def expect(self, sessions: int) -> None:
        """One machine neither grows nor shrinks."""

    def close(self) -> None:
        self._worker.close()
