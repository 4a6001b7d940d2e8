"""How long a run waits for a service that is down, and the jobs that are waiting."""

from collections import deque
from dataclasses import dataclass, field

from fairtrial.awake import awake_time
from fairtrial.runner.worker.jobs import Job, PrepareJob

DEFAULT_MAX_WAIT = 3600.0
# A service that has not worked once since the command began is more likely set up wrongly than
# down, and the user is probably still there. Without --max-wait, it gets only this long.
FIRST_CONNECTION_SECONDS = 20.0
FIRST_JOB_SECONDS = 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0


def patience(max_wait: float | None, unproven: float | None) -> float:
    return max_wait if max_wait is not None else unproven or DEFAULT_MAX_WAIT


def gave_up(cause: str, seconds: float) -> str:
    return f"{cause}; it outlasts the {seconds:.0f} s that the run waits (see --max-wait)"


@dataclass
class WaitingJobs:
    """Jobs of one kind that met an outage. They are tried again with growing pauses."""

    cause: str | None = None
    jobs: deque[Job] = field(default_factory=deque)
    _subjects: set[object] = field(default_factory=set)
    _since: float = 0.0
    _next_try: float = 0.0
    _pause: float = _FIRST_PAUSE

    @property
    def seconds(self) -> float:
        return awake_time() - self._since

    def add(self, job: Job, cause: str) -> bool:
        """Returns whether this begins an outage."""
        began = self.cause is None
        if began:
            self._since, self._pause = awake_time(), _FIRST_PAUSE
        if not self.jobs:
            self._next_try = awake_time() + self._pause
        self.cause = cause
        self.jobs.append(job)
        self._subjects.add(job.subject)
        return began

    def due(self) -> list[Job]:
        """One build is enough to find out, and spares a registry that limits its pulls."""
        if not self.jobs or awake_time() < self._next_try:
            return []
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._next_try = awake_time() + self._pause
        one = self.cause is not None and isinstance(self.jobs[0], PrepareJob)
        return [self.jobs.popleft() for _ in range(1 if one else len(self.jobs))]

    def worked(self, subject: object) -> bool:
        """Returns whether this ends an outage."""
        if subject not in self._subjects:
            return False
        self._subjects.discard(subject)
        ended, self.cause, self._next_try = self.cause is not None, None, 0.0
        self._since = awake_time()
        return ended
