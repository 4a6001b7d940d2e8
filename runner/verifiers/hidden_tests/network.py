"""Tests that download get a recording of what the reference fetched, and never the network."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from fairtrial.errors import TaskError
from fairtrial.images.ownership import remove_folder
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun
from fairtrial.runner.verifiers.submission import Submission

if TYPE_CHECKING:
    from fairtrial.runner.network.proxy import Gateway

_NO_NETWORK = re.compile(
    rb"(?i)temporary failure in name resol|(could not|couldn't|failed to) resolve|no such host"
    rb"|name or service not known|network is unreachable|getaddrinfo|UnknownHost|dial (tcp|udp)"
    rb"|No matching distribution found|failed to lookup address"
)
_AS_OFFICIAL = "--grading-network gives its tests the network, as the official harness does"


def wanted_a_network(run: TestRun) -> bool:
    return bool(_NO_NETWORK.search(run.log))


@dataclass(frozen=True)
class RecordedNetwork:
    folder: Path
    # The private hosts that the user allowed.
    allowed: tuple[str, ...]
    run_tests: Callable[[Submission, "Gateway | None"], TestRun]

    @property
    def exists(self) -> bool:
        return self.folder.exists()

    def replay(self, submission: Submission) -> TestRun:
        from fairtrial.runner.network.grant import Grant
        from fairtrial.runner.network.proxy import Gateway
        from fairtrial.runner.network.recording import Recording

        return self.run_tests(submission, Gateway(Grant(), recording=Recording(self.folder)))

    def record(self, reference: Submission, require_pass: Callable[[TestRun], object]) -> None:
        """Keeps the recording only if the reference then passes on it. Else raises TaskError."""
        from fairtrial.runner.network.grant import Grant
        from fairtrial.runner.network.proxy import Gateway
        from fairtrial.runner.network.recording import Recording

        partial = self.folder.with_suffix(".partial")
        with FileLock(self.folder.with_suffix(".lock")):
            if self.exists:
                return
            remove_folder(partial)
            partial.mkdir(parents=True)
            recording = Recording(partial)
            live = Gateway(Grant(True, private=self.allowed), recording=recording, records=True)
            run = self.run_tests(reference, live)
            _require(require_pass, run, (f"it could not fetch {url}" for url in live.misses))
            # The untouched code may need what the reference does not, and so may a right patch.
            self.run_tests(Submission(), live)
            recording.save()
            replayed = Gateway(Grant(), recording=recording)
            run = self.run_tests(reference, replayed)
            causes = (
                f"it needs a live server for {url}. {_AS_OFFICIAL}" for url in replayed.misses
            )
            _require(require_pass, run, causes)
            partial.rename(self.folder)


def _require(passes: Callable[[TestRun], object], run: TestRun, causes: Iterable[str]) -> None:
    try:
        passes(run)
    except TaskError as error:
        cause = next(iter(causes), f"its tests reach for a network. {_AS_OFFICIAL}")
        raise TaskError(error.stage, f"{error.reason}; {cause}", error.log) from None
