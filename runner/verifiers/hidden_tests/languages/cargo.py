"""`cargo test`, read from the JSON events of Rust's test harness."""

import re
import shlex
from dataclasses import replace
from pathlib import Path, PurePosixPath

from fairtrial.images.layers import assignments, script
from fairtrial.runner.sandbox.protocol import MAX_FILE, Completed, Sandbox
from fairtrial.runner.verifiers.hidden_tests.languages.protocol import (
    STARTED,
    EventRunner,
    Rerun,
    TestProgram,
    event_in,
)
from fairtrial.runner.verifiers.hidden_tests.results import PASSED, TestResults
from fairtrial.runner.workspace.applying import Change
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.suites.diffs import FileChange, applied, file_changes
from fairtrial.suites.rust_source import tests_in, with_tests
from fairtrial.suites.task import AnswerKey
from fairtrial.suites.test_paths import in_tests

_STATUSES = {"started": STARTED, "ok": PASSED, "failed": "failed", "ignored": "skipped"}


class CargoTest(EventRunner):
    invocation = r"\bcargo +(?:\+\S+ +)?test\b"
    log_parser = "parse_log_cargo"

    def __init__(self, sandbox: Sandbox, key: AnswerKey) -> None:
        super().__init__(sandbox, key)
        # Source files whose tests alone the test patch changes, before and after. Writing such a
        # file whole would undo the agent's work in it.
        self._inline: dict[str, tuple[str, str]] = {}
        changes = file_changes(key.test_patch)
        for change in filter(_edits_source, changes):
            before = self._at_start(change.path)
            after = applied(change, before)
            if after and with_tests(before, {}).split() == with_tests(after, {}).split():
                self._inline[change.path] = before, after
        rest = "".join(change.text for change in changes if change.path not in self._inline)
        self.key = key.model_copy(update={"test_patch": rest})

    def command(self, test_cmd: str) -> str:
        command = test_cmd.replace(" --no-fail-fast", "")
        command = re.sub(self.invocation, r"\g<0> --no-fail-fast", command)
        # Cargo takes no paths, and a source file's tests belong to no target of their own.
        command = re.sub(r"""(["']?)\{tests\}\1""", "", command)
        canary = self.canary if self.allows_canary(test_cmd) else ""
        return assignments({"canary": canary}) + script("cargo", Path(__file__).parent) + command

    def is_compiled_with_tests(self, change: Change) -> bool:
        path = PurePosixPath(change.path)
        return path.suffix == ".rs" and "tests" in path.parts and "src" not in path.parts

    def restored_sources(self, changes: list[Change]) -> dict[str, str]:
        restored = {path: after for path, (_, after) in self._inline.items()}
        reference = file_changes(self.key.reference.patch) if self.key.reference else []
        by_reference = {change.path: change for change in filter(_edits_source, reference)}
        for change in changes:
            path = change.path
            if change.kind != "M" or not path.endswith(".rs"):
                restored.pop(path, None)
                continue
            before, after = self._inline.get(path) or (self._at_start(path),) * 2
            if path in by_reference and path not in self._inline:
                # A reference that changes the file's tests shows that the old ones no longer hold.
                after = applied(by_reference[path], before) or ""
            wanted = dict.fromkeys(tests_in(before) if after else (), "") | tests_in(after)
            if wanted:
                patched = self._blob(change.new_blob)
                restored[path] = with_tests(patched, wanted, keep_others=True)
        return restored

    def _at_start(self, path: str) -> str:
        return self._blob(f'"$tree":{shlex.quote(path)}')

    def _blob(self, name: str) -> str:
        read = f"{invocation('start')}start_git cat-file blob {name}"
        return self.sandbox.query(read, max_output=MAX_FILE).text

    def read(self, done: Completed, rerun: Rerun, deadline: float) -> tuple[Completed, TestResults]:
        programs, log = read_events(done.text)
        return replace(done, output=log.encode(errors="replace")), self.results(programs)


def _edits_source(change: FileChange) -> bool:
    path = change.path
    return (
        path.endswith(".rs") and change.old_path == path and not (change.deleted or in_tests(path))
    )


def read_events(output: str) -> tuple[list[TestProgram], str]:
    """Each test program's results, and a log that a person can read."""
    programs: list[TestProgram] = []
    log = []
    for line in output.split("\n"):
        # A test that writes to the real standard output can leave text before an event.
        event = event_in(line[max(0, line.find('{ "type"')) :])
        kind, name, outcome = (event.get(field, "") for field in ("type", "name", "event"))
        if kind == "program":
            programs.append(TestProgram(name))
        elif programs and kind == "suite":
            programs[-1].printed_summary = outcome != "started"
        elif programs and kind == "test" and outcome in _STATUSES:
            programs[-1].record(name, _STATUSES[outcome])
            if outcome != "started":
                log.append(f"test {name} ... {outcome}\n{event.get('stdout', '')}")
        elif line:
            log.append(line + "\n")
    return programs, "".join(log)
