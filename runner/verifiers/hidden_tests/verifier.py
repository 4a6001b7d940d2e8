"""Grades a patch by the task's hidden tests, running them as seldom as it can."""

import hashlib
import re
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.errors import Outage, TaskError
from fairtrial.hashing import code_digest
from fairtrial.images.recipes import Recipe
from fairtrial.runner import identity
from fairtrial.runner.sandbox.protocol import SandboxWrecked
from fairtrial.runner.verifiers.hidden_tests.commands import with_test_command
from fairtrial.runner.verifiers.hidden_tests.flakiness import FlakyTests
from fairtrial.runner.verifiers.hidden_tests.network import RecordedNetwork, wanted_a_network
from fairtrial.runner.verifiers.hidden_tests.running import lacking_parser, run_hidden_tests
from fairtrial.runner.verifiers.hidden_tests.screen import TestScreen
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun, judge, stands_alone
from fairtrial.runner.verifiers.protocol import GradingCache, Screening, Verdict, Verifier
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.workspace import applying
from fairtrial.runner.workspace.sandboxes import TaskSandboxes
from fairtrial.suites import diffs, rust_source, test_paths
from fairtrial.suites.task import Problem, Reference

if TYPE_CHECKING:
    from fairtrial.runner.network.proxy import Gateway

EMPTY_PATCH = "the patch is empty"
REFERENCE_FAILS = "the reference fails too"
# How many more times work is graded while only flaky tests fail it.
_FLAKY_TRIES = 2
_COMPILED = re.compile(rb"(?m)^\+\+\+ b/.*\.(c|cc|cpp|h|hpp|pyx|pxd|pxi|tp|f90|rs)\s*$")


class HiddenTests(Verifier):
    def __init__(self, problem: Problem, sandboxes: TaskSandboxes, cache: GradingCache) -> None:
        super().__init__(problem, sandboxes, cache)
        conditions = (sandboxes.recipe, sandboxes.environment.image_id, sandboxes.limits)
        grader = (self.version(), sandboxes.opener.backend.describe())
        self._cache_key = identity.grading_key(problem, *conditions, *grader)
        self._flaky = FlakyTests(cache.folder / "screens" / f"{self._cache_key}-flaky.json")
        recording = cache.folder / "screens" / f"{self._cache_key}-recording"
        self._network = RecordedNetwork(recording, sandboxes.opener.allowed.hosts, self._run_tests)
        self._screen = TestScreen(
            problem.key,
            self.act_out,
            self.run_tests,
            cache,
            self._cache_key,
            self._flaky,
            self._network,
        )
        self._screened = False

    @classmethod
    @cache
    def version(cls) -> str:
        here, scripts = Path(__file__).parent, Path(applying.__file__).with_name("scripts")
        modules = (
            Path(str(module.__file__)) for module in (applying, diffs, rust_source, test_paths)
        )
        return code_digest(here, here.with_name("protocol.py"), scripts, *modules)

    @classmethod
    def complete_recipe(cls, problem: Problem, recipe: Recipe) -> Recipe:
        return with_test_command(problem, recipe)

    @classmethod
    def lacking(cls, problem: Problem, recipe: Recipe) -> str | None:
        return lacking_parser(problem, recipe)

    def screen(self) -> Screening:
        self._require_tests()
        self._screen.verdict_on_nothing()
        self._screened = True
        if (expected := self._screen.expectation()) is None:
            return Screening()
        warning = "A test command reported none of the listed tests, so its exit status decides."
        by_exit_status = bool(self.problem.key.fail_to_pass) and not expected.by_lists
        return Screening(expected.set_aside, expected.loose, (warning,) * by_exit_status)

    def grade(self, submission: Submission) -> Verdict:
        if not self._screened:
            return self._grade_unscreened(submission)
        key = self.problem.key
        # A check is handed the closing message, and nothing tells whether it reads it.
        output = submission.output if key.check else ""
        if not (submission.patch or output or key.observe or key.noop_passes):
            verdict = self._screen.verdict_on_nothing()
        else:
            verdict = self._grade_once(replace(submission, output=output, notes=()))
        if submission.patch or key.observe or verdict.passed:
            return verdict
        return replace(verdict, reason=f"{EMPTY_PATCH}: {verdict.reason}")

    def replay(self, solution: Reference) -> Verdict:
        """Every listed test must pass outright, since no reference is consulted."""
        return judge(self.run_tests(self.act_out(solution)), self.problem.key, None)

    def act_out(self, solution: Reference) -> Submission:
        if solution.files or solution.command or self.problem.key.observe:
            return super().act_out(solution)
        return Submission(solution.patch.encode(), solution.output)

    def run_tests(self, submission: Submission) -> TestRun:
        if self._network.exists:
            return self._network.replay(submission)
        return self._run_tests(submission, None)

    def _run_tests(self, submission: Submission, gateway: "Gateway | None") -> TestRun:
        recipe, timeout = self.sandboxes.recipe, self.sandboxes.limits.test_timeout
        toolbox = self.sandboxes.make_toolbox() if gateway else None
        with ExitStack() as stack:
            sandbox = stack.enter_context(self.sandboxes.open(grading=True, runtime=toolbox))
            if gateway and toolbox:
                from fairtrial.runner.network.access import connected

                sandbox = stack.enter_context(connected(sandbox, toolbox, gateway))
                recipe = recipe.model_copy(update={"grading_network": True})
            try:
                return run_hidden_tests(sandbox, self.problem, recipe, submission, timeout)
            except SandboxWrecked as error:
                return TestRun(stopped=f"the tests wrecked their sandbox: {error}", cut_short=True)

    def _grade_once(self, submission: Submission) -> Verdict:
        """Identical work shares a verdict only if it is a plain pass, on steady tests."""
        work, own = self._identity(submission), list[Verdict]()

        def grade() -> Verdict:
            own.append(self._confirmed(submission, self.run_tests(submission)))
            return own[0]

        verdict = self.cache.verdicts.get(work, grade)
        if verdict.passed and not (verdict.second_grading or self._flaky):
            return verdict
        self.cache.verdicts.forget(work)
        return own[0] if own else grade()

    def _confirmed(self, submission: Submission, run: TestRun) -> Verdict:
        """The verdict on a run, unless a flaky test or a slow machine may be why it failed."""
        key, expected, work = (
            self.problem.key,
            self._screen.expectation(),
            self._identity(submission),
        )
        verdict = first = judge(run, key, expected)
        if not first.passed and self._was_run_without_its_downloads(submission, run):
            run = self.run_tests(submission)
            verdict = first = judge(run, key, expected)
        if run.cut_short and not first.passed:
            self._require_passing_reference()
            tries = 1
        else:
            self._flaky.observe(work, first)
            tries = _FLAKY_TRIES if run.stopped is None and self._flaky.explain(first) else 0
        for _ in range(tries):
            verdict = judge(self.run_tests(submission), key, expected)
            if not self._flaky.explain(verdict):
                break
        if not tries:
            return first
        return replace(verdict, second_grading="changed" if verdict.passed else "same")

    def _was_run_without_its_downloads(self, submission: Submission, run: TestRun) -> bool:
        """Compiled code is rebuilt by an install that downloads, even if the reference's isn't."""
        if not wanted_a_network(run):
            return False
        if _COMPILED.search(submission.patch) and not self._network.exists:
            with suppress(TaskError):
                self._screen.record_network()
        return self._network.exists

    def _require_passing_reference(self) -> None:
        """Raises Outage if the tests are failing for everyone just now."""
        key = self.problem.key
        run = self.run_tests(self.act_out(key.reference or Reference()))
        verdict = judge(run, key, self._screen.expectation())
        # Without a reference, all that can be asked is that the tests end when nothing is done.
        if not verdict.passed and (key.reference or run.cut_short):
            self._screen.distrust_cache()
            raise Outage(
                f"the tests of {self.problem.task.id} fail on its reference: {verdict.reason}"
            )

    def _identity(self, submission: Submission) -> Hashable:
        parts = (submission.patch, submission.start, submission.end)
        return (
            self._cache_key,
            submission.output,
            *(hashlib.sha256(each).digest() for each in parts),
        )

    def _require_tests(self) -> None:
        if not (self.problem.key.check or self.problem.key.fail_to_pass):
            raise TaskError("suite", "FAIL_TO_PASS is empty, so nothing would show a fix")

    def _grade_unscreened(self, submission: Submission) -> Verdict:
        """Runs the reference only when the submission's own run leaves a doubt."""
        self._require_tests()
        if not submission.patch:
            return Verdict(0, EMPTY_PATCH)
        run = self.run_tests(submission)
        verdict = judge(run, self.problem.key, None)
        if stands_alone(run, verdict):
            return verdict
        try:
            expected = self._screen.expectation()
        except TaskError as error:
            if error.stage != "reference":
                raise
            # Excluding only the submissions that failed would bias the score upward.
            notes = (*verdict.notes, f"{REFERENCE_FAILS}: {error.reason.partition(': ')[2]}")
            reason = f"{verdict.reason or 'the pass cannot be confirmed'} ({REFERENCE_FAILS})"
            return replace(verdict, score=0, reason=reason, notes=notes, reference_failed=True)
        if verdict.passed and not (expected and expected.by_lists):
            # An exit status proves something only if doing nothing gives another.
            self._screen.verdict_on_nothing()
        return self._confirmed(submission, run)
