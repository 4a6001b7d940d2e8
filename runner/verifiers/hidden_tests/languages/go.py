"""`go test`, read from its JSON events."""

import re
import shlex
import time
from dataclasses import replace
from pathlib import Path

from fairtrial.images.layers import assignments, script
from fairtrial.runner.sandbox.protocol import Completed
from fairtrial.runner.verifiers.hidden_tests.languages.protocol import (
    STARTED,
    EventRunner,
    Rerun,
    TestProgram,
    event_in,
)
from fairtrial.runner.verifiers.hidden_tests.results import PASSED, TestResults
from fairtrial.runner.workspace.applying import Change
from fairtrial.suites.diffs import file_changes

# A panic ends a package's tests, so they are run again without the test that panicked.
MAX_RERUNS = 10
_STATUSES = {"run": STARTED, "pass": PASSED, "fail": "failed", "skip": "skipped"}


class GoTest(EventRunner):
    invocation = r"\bgo +test\b"
    log_parser = "parse_log_gotest"

    def command(self, test_cmd: str) -> str:
        command = re.sub(r" --?failfast(=true)?(?!\S)", "", test_cmd)
        command = re.sub(self.invocation, r"\g<0> -json $FAIRTRIAL_SKIP", command)
        command = re.sub(r"""(["']?)\{tests\}\1""", lambda _: self._packages(), command)
        canary = self.canary if self.allows_canary(test_cmd) else ""
        return assignments({"canary": canary}) + script("go", Path(__file__).parent) + command

    def _packages(self) -> str:
        listed = self.key.fail_to_pass + self.key.pass_to_pass
        packages = {test.partition("::")[0] for test in listed if "::" in test}
        changed = {c.path for c in file_changes(self.key.test_patch) if not c.deleted}
        owners = (re.match(r"(|.*?/)(testdata/|[^/]*_test\.go$)", path) for path in changed)
        folders = {f"./{owner[1]}" for owner in owners if owner}
        return shlex.join(sorted(packages or folders)) or "./..."

    def is_compiled_with_tests(self, change: Change) -> bool:
        return change.path.endswith("_test.go")

    def read(self, done: Completed, rerun: Rerun, deadline: float) -> tuple[Completed, TestResults]:
        packages, log = read_events(done.text)
        skipped: set[str] = set()
        for _ in range(MAX_RERUNS):
            crashed = {name: _culprits(each, self.canary) for name, each in packages.items()}
            new = set().union(*crashed.values()) - skipped
            if not new or (seconds := deadline - time.monotonic()) <= 0:
                break
            skipped |= new
            pattern = "|".join(sorted(skipped))
            again, more = read_events(
                rerun({"FAIRTRIAL_SKIP": f"-skip=^({pattern})$"}, seconds).text
            )
            log += f"\n=== again, without {pattern} ===\n{more}"
            # Only failures carry over, since a run that crashed proves no pass.
            for name in filter(crashed.__getitem__, again.keys() & crashed.keys()):
                for test, status in packages[name].statuses.items():
                    if test.partition("/")[0] in skipped:
                        again[name].record(test, "failed" if status != "skipped" else status)
                packages[name] = again[name]
        return replace(done, output=log.encode()), self.results(packages.values())


def _culprits(package: TestProgram, canary: str) -> set[str]:
    """The test that a package was last running, if it never reached its summary."""
    if package.printed_summary:
        return set()
    own = {test: status for test, status in package.statuses.items() if canary not in test}
    unsound = [test for test, status in own.items() if status in (STARTED, "failed")]
    return {test.partition("/")[0] for test in unsound[-1:] if re.match(r"\w+(/|$)", test)}


def read_events(output: str) -> tuple[dict[str, TestProgram], str]:
    """Each package's results, and the log as `go test -v` would have printed it."""
    packages: dict[str, TestProgram] = {}
    log = []
    for line in output.split("\n"):
        event = event_in(line)
        log.append(event.get("Output", "") if event else line + "\n")
        if not (name := event.get("Package")):
            continue
        package = packages.setdefault(name, TestProgram(name))
        if event.get("Output") in ("PASS\n", "FAIL\n") and "Test" not in event:
            package.printed_summary = True
        elif "Test" in event and (status := _STATUSES.get(event.get("Action", ""))):
            package.record(event["Test"], status)
    return packages, "".join(log).encode(errors="replace").decode()
