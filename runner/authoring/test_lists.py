"""Finds a commit's FAIL_TO_PASS and PASS_TO_PASS, by running its tests."""

from collections.abc import Callable

from fairtrial.errors import TaskError
from fairtrial.runner.verifiers.hidden_tests.results import PASSED
from fairtrial.runner.verifiers.protocol import Verdict
from fairtrial.suites.task import Problem, Reference

Replay = Callable[[Problem, Reference], Verdict]


def with_test_lists(problem: Problem, replay: Replay) -> Problem:
    """A test that wavers, or whose name differs from run to run, is in neither list."""
    fix, nothing = problem.key.reference or Reference(), Reference()
    if not (fixed := replay(problem, fix)).results:
        reason = f"no test ran with the commit's change: {fixed.reason}"
        raise TaskError("empty", reason, fixed.log)
    after, before = _passing(fixed), _passing(unfixed := replay(problem, nothing))
    if not (cured := after - before):
        raise TaskError("empty", "no test fails before the change and passes after it")
    after &= _passing(replay(problem, fix))
    again = _passing(replay(problem, nothing))
    fail_to_pass, pass_to_pass = after - before - again, after & before & again
    if not fail_to_pass:
        raise TaskError("flaky", f"{min(cured)} passes on one run and not on the next")
    # One new test that does not build or load keeps the old ones beside it from running.
    if never_ran := fail_to_pass - unfixed.results.keys():
        untouched = _with_key(problem, test_patch="", pass_to_pass=tuple(sorted(never_ran)))
        old = never_ran & _passing(replay(untouched, nothing))
        if fail_to_pass - old:
            fail_to_pass, pass_to_pass = fail_to_pass - old, pass_to_pass | old
    return _with_key(
        problem, fail_to_pass=tuple(sorted(fail_to_pass)), pass_to_pass=tuple(sorted(pass_to_pass))
    )


def _passing(verdict: Verdict) -> set[str]:
    return {test for test, status in verdict.results.items() if status == PASSED}


def _with_key(problem: Problem, **changes: object) -> Problem:
    return Problem(task=problem.task, key=problem.key.model_copy(update=changes))
