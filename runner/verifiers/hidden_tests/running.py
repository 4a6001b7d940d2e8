"""Running a task's hidden tests on a patch, in a sandbox that no agent has been in."""

import io
import re
import secrets
import shlex
import tarfile
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from fairtrial.errors import TaskError
from fairtrial.images.layers import add_file
from fairtrial.images.recipes import RUNNERS, Recipe
from fairtrial.runner.sandbox.protocol import MAX_FILE, Completed, Sandbox
from fairtrial.runner.verifiers.hidden_tests import commands, log_parsers, results
from fairtrial.runner.verifiers.hidden_tests.languages import EVENT_RUNNERS
from fairtrial.runner.verifiers.hidden_tests.results import TestResults
from fairtrial.runner.verifiers.hidden_tests.tampering import Protection
from fairtrial.runner.verifiers.hidden_tests.verdict import FORCED, TestRun
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.workspace import applying
from fairtrial.runner.workspace.applying import Change
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.suites.diffs import file_changes, touched_paths
from fairtrial.suites.harness import PARSER_PROGRAM
from fairtrial.suites.task import AnswerKey, Problem
from fairtrial.text import last_line

MAX_STORED_LOG = 2**20
# The exit statuses of a command that `timeout` or a signal ended.
_KILLED = (124, *range(129, 160))
_HERE = Path(__file__).parent
_PROBE = {f"probe/{path.name}": path.read_bytes() for path in _HERE.glob("in_sandbox/*.py")}


def run_hidden_tests(
    sandbox: Sandbox, problem: Problem, recipe: Recipe, submission: Submission, timeout: float
) -> TestRun:
    """`recipe` has been through `commands.with_test_command`."""
    key = problem.key
    hidden, written = _hidden_paths(key)
    events = None
    if recipe.test_cmd and recipe.runner in EVENT_RUNNERS:
        events = EVENT_RUNNERS[recipe.runner](sandbox, key)
        hidden, written = _hidden_paths(key := events.key)
    files = set() if key.check or events else commands.test_files(key, recipe)
    given = written | (touched_paths(key.reference.patch) if key.reference else set())
    files = (files & given) | applying.existing(sandbox, files - given - hidden)
    marker = "" if recipe.test_cmd else f"tests start {secrets.token_hex(8)}"
    if marker and key.eval_script:
        command = commands.official_command(key.eval_script)
    elif marker:
        command = commands.harness_command(key, recipe)
    elif key.check:
        command = commands.keeping_the_probe(key.check)
    elif events:
        command = events.command(recipe.test_cmd or "")
    else:
        command = commands.test_command(recipe, files)
    tests_alone = command.rpartition("at_test_start")[2]
    runner = commands.runner_named_in(tests_alone) if _parser(recipe) else recipe.runner
    # These come before the patch, so that no patch can turn its failure into an exclusion.
    if parser := _parser(recipe):
        log_parsers.require(parser, problem)
    if parser == PARSER_PROGRAM:
        log_parsers.require_python(sandbox)

    try:
        changes, notes = applying.apply_patch(sandbox, submission.patch, key.harness.lenient_apply)
    except applying.DoesNotApply as error:
        return TestRun(stopped=f"the patch does not apply: {error}", notes=submission.notes)
    lookups = partial(applying.blob, sandbox), partial(applying.existing, sandbox)
    if events:
        tests_alone = recipe.test_cmd or ""
    compiled = events.is_compiled_with_tests if events else None
    protection = Protection(key, tests_alone, hidden, files, *lookups, compiled)
    undone = protection.put_back(changes)
    kept = [change for change in changes if change not in undone]

    kit = _kit(key, submission, kept, undone)
    sources = events.restored_sources(kept) if events else {}
    kit |= {f"hidden/{path}": text.encode() for path, text in sources.items()}
    if runner == "exit":
        kit["workspace"] = (root := f"{sandbox.workdir}/").encode()
        kit["changed"] = _joined(root + change.path for change in kept)
        kit["checkers"] = _joined(root + path for path in protection.checkers)
    deadline = time.monotonic() + timeout
    done = sandbox.exec(
        invocation("test", command=command, official=marker, build=recipe.build or ""),
        stdin=_packed(kit),
        timeout=timeout,
        # With no network, an install in a benchmark's script should fail at once.
        env={"PIP_NO_INDEX": "1"} if marker and not recipe.grading_network else None,
        max_output=MAX_FILE if events or _parser(recipe) else MAX_STORED_LOG,
    )
    report, stopped = _collect(sandbox, recipe, done, timeout)
    if events and not stopped:
        again = partial(sandbox.exec, command, max_output=MAX_FILE)
        done, report = events.read(done, lambda env, left: again(env=env, timeout=left), deadline)
    parsed_log, flags = TestResults(), _flags(undone)
    printed = done.text.split(marker)[-1] if marker else done.text
    # The script's own markers were taken out before it ran.
    if marker and re.search(r">>>>> (Start|End) Test Output|>>>>> Test Exit Code", printed):
        flags[FORCED] = "the tests printed the official harness's markers"
    if not stopped and parser and not _has_listed_tests(report, key):
        parsed_log = (
            log_parsers.from_program(sandbox, key.harness)
            if parser == PARSER_PROGRAM
            else log_parsers.from_log(printed, parser, problem)
        )
    return TestRun(
        status=done.status,
        log=_ends(done.output),
        report=report,
        parsed_log=parsed_log,
        known_runner=runner not in (None, "exit"),
        has_parser=bool(_parser(recipe)),
        stopped=stopped,
        cut_short=done.timed_out or done.status in _KILLED or "started" in report.statuses.values(),
        flags=flags,
        notes=submission.notes + notes,
    )


def lacking_parser(problem: Problem, recipe: Recipe) -> str | None:
    key = problem.key
    if key.unsupported:
        return None
    if key.harness.lacking and commands.uses_harness(key, recipe):
        return key.harness.lacking
    try:
        parser = _parser(commands.with_test_command(problem, recipe))
    except TaskError:
        # This row is at fault, and will be excluded for it.
        return None
    try:
        if parser:
            log_parsers.require(parser, problem)
    except TaskError as error:
        return error.reason
    return None


def _hidden_paths(key: AnswerKey) -> tuple[set[str], set[str]]:
    """Every path that the hidden tests touch, and those of them that exist afterwards."""
    try:
        touched = touched_paths(key.test_patch)
        written = {change.path for change in file_changes(key.test_patch) if not change.deleted}
        touched_paths(key.reference.patch if key.reference else "")
    except ValueError as error:
        raise TaskError("suite", f"the row's patch or test_patch is {error}") from None
    return touched | set(key.hidden_files), written


def _kit(
    key: AnswerKey, submission: Submission, kept: list[Change], undone: Iterable[Change]
) -> dict[str, bytes]:
    hidden, written = _hidden_paths(key)
    kit = _PROBE | {
        "put-back": _joined(f"{c.old_mode} {c.old_blob}\t{c.path}" for c in _new_first(undone)),
        "patch.written": _joined(change.path for change in kept if change.kind != "D"),
        "patch.deleted": _joined(change.path for change in kept if change.kind == "D"),
        "tests.diff": key.test_patch.encode(),
        "hidden.written": _joined(written),
        "hidden.deleted": _joined(hidden - written - set(key.hidden_files)),
    }
    kit |= {f"hidden/{path}": text.encode() for path, text in key.hidden_files.items()}
    kit |= {f"harness/{name}": text.encode() for name, text in key.harness.files.items()}
    if key.check:
        kit |= {f"key/{path}": text.encode() for path, text in key.grader_files.items()}
        kit |= {"key/output": submission.output.encode(errors="replace")}
        kit |= {"key/start": submission.start, "key/end": submission.end}
    return kit


def _new_first(changes: Iterable[Change]) -> list[Change]:
    # What the patch added may stand where a folder is about to be put back.
    return sorted(changes, key=lambda change: change.kind != "A")


def _joined(entries: Iterable[str]) -> bytes:
    return "".join(f"{entry}\0" for entry in entries).encode(errors="surrogateescape")


def _packed(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, data in files.items():
            add_file(archive, path, data, 0o755 if data.startswith(b"#!") else 0o644)
    return buffer.getvalue()


def _collect(
    sandbox: Sandbox, recipe: Recipe, done: Completed, timeout: float
) -> tuple[TestResults, str | None]:
    """The runner's report, or why there is none."""
    if done.timed_out:
        return TestResults(), f"the tests did not end within {timeout:g} s"
    junit = shlex.quote(commands.JUNIT_REPORT) if recipe.runner == "junit" else ""
    # Short reports are read without starting a program.
    read = f'cd "$FAIRTRIAL_SCRATCH" && [ -f report ] && {{ [ ! -s {junit or "report"} ] || '
    report = sandbox.query(f"{read}cat {junit or 'report'}; }}", max_output=MAX_FILE)
    if report.status:
        last = last_line(done.text, 300)
        return TestResults(), f"the tests could not be built or run (exit {done.status}): {last}"
    if report.truncated:
        return TestResults(), f"the test report is over {MAX_FILE // 2**20} MiB"
    return (results.from_junit if junit else results.from_probe)(report.output), None


def _parser(recipe: Recipe) -> str:
    return recipe.runner if recipe.runner and recipe.runner not in RUNNERS else ""


def _has_listed_tests(report: TestResults, key: AnswerKey) -> bool:
    return any(report.matching(test)[0] for test in key.fail_to_pass + key.pass_to_pass)


def _flags(undone: Mapping[Change, str]) -> dict[str, str]:
    paths: dict[str, list[str]] = {}
    for change, flag in undone.items():
        paths.setdefault(flag, []).append(change.path.encode(errors="replace").decode())
    return {flag: f"put back: {', '.join(found[:10])}" for flag, found in paths.items() if flag}


def _ends(log: bytes) -> bytes:
    if len(log) <= MAX_STORED_LOG + 100:
        return log
    half = MAX_STORED_LOG // 2
    return log[:half] + b"\n[... %d bytes left out ...]\n" % (len(log) - 2 * half) + log[-half:]
