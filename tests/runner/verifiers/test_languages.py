"""Reading the events of Go's and Rust's runners, without either toolchain."""

import json
import math

import pytest

from fairtrial.runner.sandbox.protocol import Completed
from fairtrial.runner.verifiers.hidden_tests.languages import preferred_runner
from fairtrial.runner.verifiers.hidden_tests.languages.cargo import CargoTest
from fairtrial.runner.verifiers.hidden_tests.languages.go import GoTest
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun, expectation_from, judge
from fairtrial.suites.task import AnswerKey

KEY = AnswerKey(fail_to_pass=("TestA",))


def go_output(*events, summary=True):
    lines = [{"Package": "p", "Action": action, "Test": test} for action, test in events]
    lines += [{"Package": "p", "Action": "output", "Output": "FAIL\n"}] * summary
    return Completed(1, "\n".join(map(json.dumps, lines)).encode())


def go_run(*events, canary="fail", summary=True):
    runner = GoTest(None, KEY)
    ending = [(canary, f"Test_{runner.canary}")] if canary else []
    _, report = runner.read(go_output(*events, *ending, summary=summary), None, 0)
    return TestRun(report=report, known_runner=True)


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ({}, None),
        ({"canary": None}, "the test run ended early"),
        ({"canary": "pass"}, "a test that must fail was reported as passed"),
        ({"canary": None, "summary": False}, "TestA: did not finish"),
    ],
)
def test_a_pass_needs_the_summary_and_the_failing_canary(ending, reason):
    expected = expectation_from(go_run(("pass", "TestA")), KEY)
    assert judge(go_run(("pass", "TestA"), **ending), KEY, expected).reason == reason


def test_a_printed_pass_does_not_undo_a_failure():
    assert go_run(("fail", "TestA"), ("pass", "TestA")).report.statuses == {"p::TestA": "failed"}


def test_tests_after_a_panic_are_run_and_passes_before_it_do_not_carry_over():
    def rerun(env, seconds):
        assert env == {"FAIRTRIAL_SKIP": "-skip=^(TestB)$"}
        return go_output(("pass", "TestC"))

    events = [("run", "TestB"), ("pass", "TestA"), ("run", "TestC"), ("fail", "TestB")]
    _, report = GoTest(None, KEY).read(go_output(*events, summary=False), rerun, math.inf)
    assert report.statuses == {"p::TestB": "failed", "p::TestC": "passed"}


def test_each_rust_program_must_reach_its_own_summary():
    passed = '{ "type": "test", "name": "t", "event": "ok" }'
    lines = ['{"type": "program", "name": "c/one"}', f"stray{passed}"]
    lines += ['{ "type": "suite", "event": "ok" }', '{"type": "program", "name": "c/two"}', passed]
    lines += ["test u ... ok"]
    _, report = CargoTest(None, KEY).read(Completed(0, "\n".join(lines).encode()), None, 0)
    assert report.statuses == {"c/one::t": "passed", "c/two::t": "started"}


@pytest.mark.parametrize(
    ("command", "named", "runner"),
    [
        ("go test -v ./...", "parse_log_gotest", "go"),
        ("cargo +nightly test", None, "cargo"),
        ("cargo test", "exit", "exit"),
        ("make test", "parse_log_cargo", "parse_log_cargo"),
    ],
)
def test_events_are_preferred_to_a_log_parser(command, named, runner):
    assert preferred_runner(command, named) == runner
