"""A slow spell or a flaky test never counts against a right patch."""

import time

import pytest
from projects import FIX, write_agents, write_task

import fairtrial
from fairtrial.runner.verifiers.hidden_tests import verifier
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun as Run

pytestmark = pytest.mark.isolated

TIMED_OUT = Run(stopped="the tests timed out", cut_short=True)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def with_agent(command, check="grep -q 'a + b' calc.py", **options):
        write_task(tmp_path / "tasks", check=f"{check} # {time.time_ns()}")
        variants = write_agents(tmp_path, {"a": command})
        usual = {"cases": "tasks", "out": "run", "sandbox": "local", "trials": 3, "jobs": 1}
        return fairtrial.run(variants=variants, **usual | options)

    return with_agent


def slow_spell(monkeypatch, length):
    """From the first grading of an agent's patch, this many runs of the tests time out."""
    runs, real = [], verifier.run_hidden_tests

    def run_tests(sandbox, problem, recipe, submission, timeout):
        if (runs or b"# mine" in submission.patch) and len(runs) < length:
            runs.append(submission)
            return TIMED_OUT
        return real(sandbox, problem, recipe, submission, timeout)

    monkeypatch.setattr(verifier, "run_hidden_tests", run_tests)


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_slow_spell_fails_no_right_patch(run, monkeypatch, length):
    slow_spell(monkeypatch, length)
    results = run(f"{FIX}; echo '# mine' >>calc.py")
    assert [row.outcome for row in results.rows] == ["pass"] * 3


def test_the_report_counts_the_verdicts_that_changed(run, monkeypatch):
    slow_spell(monkeypatch, 1)
    results = run(f"{FIX}; echo '# mine' >>calc.py")
    assert "1 failure, of which 1 then passed" in str(results.report().caveats)


def test_a_patch_that_hangs_the_tests_fails(run):
    check = "! grep -q hang calc.py || sleep 60; grep -q 'a + b' calc.py"
    (row,) = run(f"{FIX}; echo '# hang' >>calc.py", check, trials=1, test_timeout=3).rows
    assert (row.outcome, row.second_grading) == ("fail", "same")


def test_a_check_that_was_seen_to_flake_is_run_again(run, monkeypatch):
    results, real = [True, False, True, False], verifier.run_hidden_tests

    def flaky(sandbox, problem, recipe, submission, timeout):
        if b"# mine" in submission.patch and not results.pop():
            submission = verifier.Submission()
        return real(sandbox, problem, recipe, submission, timeout)

    monkeypatch.setattr(verifier, "run_hidden_tests", flaky)
    rows = run(f"{FIX}; echo '# mine' >>calc.py").rows
    assert [(row.outcome, row.second_grading) for row in rows[1:]] == [
        ("pass", None),
        ("pass", "changed"),
    ]
