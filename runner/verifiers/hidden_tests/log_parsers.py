"""Reads a test log as a public benchmark does: with a supplied parser, ours, or swebench's."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from fairtrial.errors import TaskError, suggestion
from fairtrial.runner.sandbox.protocol import MAX_FILE, Sandbox
from fairtrial.runner.verifiers.hidden_tests.results import PASSED, TestResults
from fairtrial.suites.harness import PARSER_PROGRAM, PYTEST_SUMMARY, Harness
from fairtrial.suites.task import Problem

_STATUSES = {"PASSED": PASSED, "XFAIL": "xfailed", "SKIPPED": "skipped", "ERROR": "error"}
_EXTRA = "pip install 'fairtrial[swebench]'"
_FIND_PYTHON = "python=$(command -v python3 || command -v python)"


def _pytest_summary(log: str) -> dict[str, str]:
    lines = re.findall(r"(?m)^(PASSED|FAILED|SKIPPED|ERROR|XFAIL)[ \t]+(\S+)", log)
    return {test: status for status, test in lines}


def _ex_unit(log: str) -> dict[str, str]:
    """`mix test --trace` lists every test, and then numbers those that failed."""
    found, failed = dict[str, str](), dict[str, str]()
    for line in map(str.strip, log.splitlines()):
        if ran := re.fullmatch(r"\* +test +(.+?)(?: \((skipped|[\d.]+ms)\))? \[L#\d+\]", line):
            if found.get(ran[1]) != "SKIPPED":
                found[ran[1]] = "SKIPPED" if ran[2] == "skipped" else "PASSED"
        elif failure := re.fullmatch(r"\d+\) +test +(.+) \([^()]+\)", line):
            failed[failure[1]] = "FAILED"
    return found | failed


_OURS = {PYTEST_SUMMARY: _pytest_summary, "parse_log_elixir": _ex_unit}


def find(name: str, harness: Harness) -> Callable[..., Any]:
    """Raises TaskError, saying how to get the parser, if there is none of that name."""
    known = _OURS | (harness.supplied.functions if harness.supplied else {})
    if name in known:
        return known[name]
    remedy = "give --harness a Python file that defines it, or a clone of the benchmark's harness"
    try:
        from swebench.harness.log_parsers import PARSER_REGISTRY
    except ImportError:
        reason = f"the log parser {name} is missing: {_EXTRA}, or {remedy}"
        raise TaskError("suite", reason) from None
    if name not in PARSER_REGISTRY:
        hint = suggestion(name, [*known, *PARSER_REGISTRY])
        raise TaskError("suite", f"the log parser {name} is missing{hint}: {remedy}")
    parser: Callable[..., Any] = PARSER_REGISTRY[name]
    return parser


def require(name: str, problem: Problem) -> None:
    """Raises TaskError unless this installation can read the problem's logs."""
    if name != PARSER_PROGRAM:
        find(name, problem.key.harness)
    if problem.key.fail_only:
        _suite_ran()


def require_python(sandbox: Sandbox) -> None:
    if sandbox.query(_FIND_PYTHON).status:
        raise TaskError("suite", "the row's log parser is Python, and its image has no Python")


def from_log(log: str, name: str, problem: Problem) -> TestResults:
    task, key = problem.task, problem.key
    parser = find(name, key.harness)
    # swebench's parsers also take a description of the instance.
    spec = SimpleNamespace(instance_id=task.id, repo=task.repo, version=task.version)
    spec.FAIL_TO_PASS, spec.PASS_TO_PASS = key.fail_to_pass, key.pass_to_pass
    parameters = inspect.signature(parser).parameters.values()
    needed = sum(each.default is each.empty for each in parameters)
    try:
        results = _results(parser(log, spec) if needed > 1 else parser(log), key.harness)
    except Exception:  # The patch decides what is printed, and must not gain by breaking a parser.
        return TestResults()
    # Some runners print only failures, so there a count of tests run has to stand for the rest.
    if key.fail_only and _suite_ran().search(log):
        for test in key.fail_to_pass + key.pass_to_pass:
            if not results.matching(test)[0]:
                results.add(PASSED, test)
    return results


def from_program(sandbox: Sandbox, harness: Harness) -> TestResults:
    """Runs the row's own parser on the logs that the tests left in the sandbox."""
    run = '"$python" -E - stdout.log stderr.log parsed.json >/dev/null 2>&1'
    steps = [_FIND_PYTHON, 'cd "$FAIRTRIAL_SCRATCH"', "rm -f parsed.json", run, "cat parsed.json"]
    program = harness.parser_program.encode()
    done = sandbox.exec(" && ".join(steps), stdin=program, timeout=600, max_output=MAX_FILE)
    try:
        tests = json.loads(done.output)["tests"]
        return _results({test["name"]: test["status"] for test in tests}, harness)
    except (ValueError, LookupError, TypeError, RecursionError):
        return TestResults()


def _results(parsed: Mapping[str, Any], harness: Harness) -> TestResults:
    results = TestResults(timed_names=harness.timed_names)
    for test, status in parsed.items():
        word = str(getattr(status, "value", status)).upper()
        results.add(_STATUSES.get(word, "failed"), str(test))
    return results


def _suite_ran() -> re.Pattern[str]:
    try:
        from swebench.harness.grading import SUITE_RAN
    except ImportError:
        raise TaskError("suite", f"rows whose eval_type is fail_only need: {_EXTRA}") from None
    return re.compile(SUITE_RAN)
