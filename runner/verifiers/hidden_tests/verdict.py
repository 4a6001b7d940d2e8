"""From a run of the tests to a verdict. Pure: nothing here touches a sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from fairtrial.errors import TaskError
from fairtrial.records import Frozen
from fairtrial.runner.verifiers.hidden_tests.results import FAILURES, PASSED, TestResults, is_scrap
from fairtrial.runner.verifiers.protocol import Verdict
from fairtrial.suites.task import AnswerKey
from fairtrial.text import last_line

FORCED = "forced-results"
_MISSING = "missing"

Source = Literal["report", "log"]


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    status: int = 1
    log: bytes = b""
    # From the runner itself, and where a benchmark's parser was needed, from the log.
    report: TestResults = field(default_factory=TestResults)
    parsed_log: TestResults = field(default_factory=TestResults)
    # Whether the command calls a runner that should have reported each test.
    known_runner: bool = False
    has_parser: bool = False
    # Why the tests never started, or never ended.
    stopped: str | None = None
    # The tests ran out of time or were killed, which a busy machine can also bring about.
    cut_short: bool = False
    flags: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def results(self, source: Source) -> TestResults:
        return self.report if source == "report" else self.parsed_log


class Expectation(Frozen):
    """What the reference solution gave in this image, which a session must match."""

    source: Source = "report"
    # Otherwise the exit status decides, together with the tests that the reference passed.
    by_lists: bool = True
    exits_zero: bool = True
    has_canary: bool = False
    # The required tests whose own program ran a canary.
    guarded: tuple[str, ...] = ()
    # Each id that must hold, with the tests that it covered and their statuses.
    required: dict[str, dict[str, str]] = {}
    set_aside: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()


def judge(run: TestRun, key: AnswerKey, expected: Expectation | None) -> Verdict:
    """Without an expectation, every listed test must plainly pass."""
    expected = expected or _presumed(run, key)
    results, flags = run.results(expected.source), dict(run.flags)
    unmet = {
        listed: status
        for listed, reference in expected.required.items()
        if (status := _shortfall(results.matching(listed)[0], reference))
    }
    any_failure = results.any_failure

    reason = None
    if run.stopped:
        reason = run.stopped
    elif results.canary == PASSED:
        reason = flags[FORCED] = "a test that must fail was reported as passed"
    elif not expected.by_lists and run.status and not (unmet and any_failure and run.known_runner):
        reason = _last_line(run.log) or f"the check exited {run.status}"
    elif unmet and not results.statuses:
        reason = f"no test results (exit {run.status}): {_last_line(run.log)}"
    elif unmet:
        first, status = next(iter(unmet.items()))
        reason = f"{first}: {status}" + (
            f", and {len(unmet) - 1} more" if unmet.keys() - {first} else ""
        )
    elif (expected.has_canary and not results.canary) or set(expected.guarded) - results.guarded:
        reason = "the test run ended early"
    elif run.status and expected.exits_zero and not any_failure:
        reason = f"no test failed, yet the test command exited {run.status}"
    broke = not run.stopped and run.status == key.check_error_status
    return Verdict(
        float(reason is None),
        reason,
        tuple(unmet),
        results.statuses,
        run.log,
        flags,
        run.notes,
        broke,
    )


def stands_alone(run: TestRun, verdict: Verdict) -> bool:
    """Whether a pass can be believed without seeing what the reference gives."""
    guarded = run.report.canary in FAILURES
    return verdict.passed and (guarded or (not run.known_runner and bool(verdict.results)))


def _presumed(run: TestRun, key: AnswerKey) -> Expectation:
    source: Source = "log" if run.parsed_log.statuses else "report"
    statuses = run.results(source).statuses
    listed = [test for test in key.fail_to_pass + key.pass_to_pass if not is_scrap(test)]
    # Only the reference's own run could show that a parser finds nothing in a good log.
    should_parse = run.has_parser and key.reference is None
    if listed and (run.known_runner or should_parse or statuses):
        return Expectation(source=source, required={test: {} for test in listed})
    ran = [test for test, status in statuses.items() if status not in ("skipped", "xfailed")]
    required: dict[str, dict[str, str]] = {test: {} for test in ran}
    if run.known_runner and not ran:
        required = {"any test": {}}
    return Expectation(source=source, by_lists=False, required=required)


def _shortfall(found: Mapping[str, str], reference: Mapping[str, str]) -> str | None:
    for test, status in found.items():
        # A skip or an expected failure is good enough only where the reference had the same.
        if status not in (PASSED, reference.get(test)):
            return "did not finish" if status == "started" else status
    return _MISSING if len(found) < max(1, len(reference)) else None


def expectation_from(run: TestRun, key: AnswerKey) -> Expectation:
    """Raises TaskError unless this run, the reference solution's, is a pass."""
    if run.stopped:
        raise _bad_reference(run, run.stopped)
    source: Source = "log" if run.parsed_log.statuses else "report"
    results = run.results(source)
    if results.canary == PASSED:
        raise _bad_reference(run, "a test that must fail was reported as passed")
    known = Expectation(source=source, exits_zero=not run.status, has_canary=bool(results.canary))
    lists_match = any(results.matching(test)[0] for test in key.fail_to_pass)
    if key.fail_to_pass and (lists_match or run.known_runner or source == "log"):
        return _by_lists(run, key, results, known)

    passed = {test: {test: PASSED} for test, status in results.statuses.items() if status == PASSED}
    if run.status:
        raise _bad_reference(run, f"exit {run.status}: {_last_line(run.log)}")
    if run.known_runner and results.statuses and not passed:
        raise _bad_reference(run, "no test passed")
    return known.model_copy(update={"by_lists": False, "required": passed})


def _by_lists(
    run: TestRun, key: AnswerKey, results: TestResults, known: Expectation
) -> Expectation:
    if not results.statuses:
        raise _bad_reference(run, f"no test results (exit {run.status}): {_last_line(run.log)}")
    matches = {test: results.matching(test) for test in key.fail_to_pass + key.pass_to_pass}
    required = {test: found for test, (found, _) in matches.items() if found and not is_scrap(test)}
    if failing := [test for test, found in required.items() if set(found.values()) & {*FAILURES}]:
        raise _bad_reference(run, f"{len(failing)} of the listed tests fail, first {failing[0]}")
    for name, listed in ("FAIL_TO_PASS", key.fail_to_pass), ("PASS_TO_PASS", key.pass_to_pass):
        real = [test for test in listed if not is_scrap(test)]
        absent = [test for test in real if test not in required]
        if len(absent) > len(real) / 2:
            raise _bad_reference(run, f"{len(absent)} of {name} never ran, first {absent[0]}")
    if not any(PASSED in required.get(test, {}).values() for test in key.fail_to_pass):
        raise _bad_reference(run, "no FAIL_TO_PASS test passed")
    found = {
        "required": required,
        "guarded": tuple(sorted(results.guarded & set().union(*required.values()))),
        "set_aside": tuple(test for test in matches if test not in required),
        "loose": tuple(test for test, (_, loose) in matches.items() if loose),
    }
    return known.model_copy(update=found)


def _bad_reference(run: TestRun, why: str) -> TaskError:
    return TaskError("reference", f"the reference solution fails: {why}", run.log)


def _last_line(log: bytes) -> str:
    return last_line(log[-2000:].decode(errors="replace"))
