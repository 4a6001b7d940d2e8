"""What grading asks of a runner that prints its results as JSON events."""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fairtrial.runner.sandbox.protocol import Completed, Sandbox
from fairtrial.runner.verifiers.hidden_tests.results import FAILURES, PASSED, TestResults
from fairtrial.runner.workspace.applying import Change
from fairtrial.suites.task import AnswerKey

STARTED = "started"
# Runs the tests again in the same sandbox, with further variables and within so many seconds.
Rerun = Callable[[dict[str, str], float], Completed]


@dataclass
class TestProgram:
    """One run of one compiled program of tests."""

    __test__ = False

    name: str
    # In the order of each test's last event.
    statuses: dict[str, str] = field(default_factory=dict)
    printed_summary: bool = False

    def record(self, test: str, status: str) -> None:
        # A test can print an event, so no later one undoes a failure.
        earlier = self.statuses.pop(test, status)
        self.statuses[test] = earlier if earlier in FAILURES else status


class EventRunner(ABC):
    """Serves one grading. `key` is the answer key as the rest of that grading should see it."""

    # A pattern for where a command starts this runner.
    invocation: ClassVar[str]
    # The official harness's parser for the same runner.
    log_parser: ClassVar[str]

    def __init__(self, sandbox: Sandbox, key: AnswerKey) -> None:
        self.sandbox, self.key = sandbox, key
        self.canary = f"zz{secrets.token_hex(6)}"

    @abstractmethod
    def command(self, test_cmd: str) -> str:
        """The recipe's command, made to plant the canaries, run every test and print events."""

    @abstractmethod
    def is_compiled_with_tests(self, change: Change) -> bool:
        """Whether this is a test of the agent's own that could stop the hidden ones building."""

    def restored_sources(self, changes: list[Change]) -> dict[str, str]:
        """Source files as the patch left them, but with the task's own tests inside."""
        return {}

    @abstractmethod
    def read(self, done: Completed, rerun: Rerun, deadline: float) -> tuple[Completed, TestResults]:
        """The run with its output made readable, and its results."""

    def allows_canary(self, test_cmd: str) -> bool:
        """A canary fails its command, which would stop any that is joined to it by `&&`."""
        return not re.search(rf"(?s)(?:{self.invocation}).*&&", test_cmd)

    def results(self, programs: Iterable[TestProgram]) -> TestResults:
        results = TestResults()
        for program in programs:
            canaries = {status for test, status in program.statuses.items() if self.canary in test}
            if PASSED in canaries:
                results.canary = PASSED
            for test, status in program.statuses.items():
                if self.canary in test:
                    continue
                unproven = status == PASSED and not program.printed_summary
                results.add(STARTED if unproven else status, f"{program.name}::{test}", test)
                if canaries == {"failed"}:
                    results.guarded.add(f"{program.name}::{test}")
        return results


def event_in(line: str) -> dict[str, Any]:
    """Empty if the line is not an event."""
    try:
        event = json.loads(line) if line.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    return {name: value for name, value in event.items() if isinstance(value, str)}
