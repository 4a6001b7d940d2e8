"""Widens PASS_TO_PASS to the project's other stable tests, so that breaking them fails."""

import re
import time
from collections.abc import Iterator, Sequence
from os.path import commonpath
from pathlib import PurePosixPath

from fairtrial.runner.authoring.test_lists import Replay
from fairtrial.runner.verifiers.hidden_tests.results import PASSED
from fairtrial.suites.diffs import touched_paths
from fairtrial.suites.task import Problem, Reference, TaskLimits
from fairtrial.suites.test_paths import is_test_file

# The longest that one run of the widened tests may take, since every session pays for it.
BUDGET_SECONDS = 60
# All of the other test files are tried first, and then ever fewer of the nearest.
_SHARES = (1, 4, 16)


def with_other_tests(
    problem: Problem, tree: Sequence[str], replay: Replay, budget: float = BUDGET_SECONDS
) -> Problem:
    """`tree` holds the paths at the base commit. A test must pass with and without the fix."""
    key, fix = problem.key, problem.key.reference or Reference()
    listed, patched = {*key.fail_to_pass, *key.pass_to_pass}, touched_paths(key.test_patch)
    kinds = {PurePosixPath(path).suffix for path in patched if is_test_file(path)}
    others = [
        path
        for path in tree
        if is_test_file(path) and path not in patched and PurePosixPath(path).suffix in kinds
    ]
    changed = touched_paths(fix.patch)
    others.sort(key=lambda path: _nearness(path, changed, patched), reverse=True)
    task = problem.task.model_copy(update={"limits": TaskLimits(test_timeout=budget)})
    for count in sorted({-(-len(others) // share) for share in _SHARES}, reverse=True):
        if not (ids := [i for path in others[:count] for i in _ids_in(path, listed, patched)]):
            break
        wide = Problem(
            task=task, key=key.model_copy(update={"pass_to_pass": (*key.pass_to_pass, *ids)})
        )
        stable = _passing_in_time(wide, fix, replay, budget)
        if stable == listed:
            break
        # Other tests may leave state behind that breaks the task's own.
        if listed < stable and listed < (
            stable := stable & _passing_in_time(wide, fix, replay, budget)
        ):
            before = _passing_in_time(wide, Reference(), replay, budget)
            if (more := stable & before - listed) and before.isdisjoint(key.fail_to_pass):
                widened = {"pass_to_pass": tuple(sorted({*key.pass_to_pass, *more}))}
                return Problem(task=problem.task, key=key.model_copy(update=widened))
    return problem


def _nearness(path: str, changed: set[str], patched: set[str]) -> tuple[bool, int]:
    named_after_a_change = any(PurePosixPath(each).stem in path for each in changed)
    return named_after_a_change, max(len(commonpath([path, each])) for each in patched)


def _ids_in(path: str, listed: set[str], patched: set[str]) -> Iterator[str]:
    """Made-up ids in the form of the listed ones, since the ids decide which files are run."""
    if any(test.partition("::")[0] in patched for test in listed):
        yield f"{path}::test"
    elif any(re.fullmatch(r"\w+ \([\w.]+\)|\w+(\.\w+){2,}", test) for test in listed):
        for root in "", "tests/":
            yield f"test ({path.removeprefix(root).removesuffix('.py').replace('/', '.')}.Case)"


def _passing_in_time(
    problem: Problem, solution: Reference, replay: Replay, budget: float
) -> set[str]:
    start = time.monotonic()
    results = replay(problem, solution).results
    in_time = time.monotonic() - start < budget
    return {test for test, status in results.items() if status == PASSED and in_time}
