"""Checks, before any token is spent on a task, that its tests can tell a solution from none."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.errors import TaskError
from fairtrial.files import write_atomically
from fairtrial.images.builder import FAILURE_SECONDS
from fairtrial.records import Frozen
from fairtrial.runner.verifiers.hidden_tests.flakiness import FlakyTests, failures_of
from fairtrial.runner.verifiers.hidden_tests.network import RecordedNetwork, wanted_a_network
from fairtrial.runner.verifiers.hidden_tests.verdict import (
    Expectation,
    TestRun,
    expectation_from,
    judge,
)
from fairtrial.runner.verifiers.protocol import GradingCache, Verdict
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import AnswerKey, Reference
from fairtrial.threads import Once, in_background

_STORED_LOG = 2**16


class ScreenStep(Frozen):
    """The cached result of one step. It has a `stage` if the task failed that step."""

    stage: str | None = None
    reason: str | None = None
    log: str = ""
    expectation: Expectation | None = None
    # The tests that fail when nothing is done, which is also the verdict on an empty submission.
    failed_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class TestScreen:
    __test__ = False

    key: AnswerKey
    act_out: Callable[[Reference], Submission]
    run_tests: Callable[[Submission], TestRun]
    cache: GradingCache
    cache_key: str
    flaky: FlakyTests
    network: RecordedNetwork
    _steps: Once[ScreenStep] = field(default_factory=lambda: Once(capacity=2))

    def expectation(self) -> Expectation | None:
        """None where there is no reference solution. Raises TaskError if the reference fails."""
        return self._step("reference", self._reference).expectation if self.key.reference else None

    def verdict_on_nothing(self) -> Verdict:
        """Raises TaskError if the task fails any part of the screen."""
        step = self._step("noop", self._noop)
        return Verdict(0, step.reason, step.failed_tests, log=step.log.encode())

    def distrust_cache(self) -> None:
        """The next run screens the task again, in case it has broken for good."""
        for name in ("reference", "noop"):
            self._file(name).unlink(missing_ok=True)

    def record_network(self) -> None:
        if self.key.reference:
            reference = self.act_out(self.key.reference)
            self.network.record(reference, lambda run: expectation_from(run, self.key))

    def _file(self, name: str) -> Path:
        return self.cache.folder / "screens" / f"{self.cache_key}-{name}.json"

    def _step(self, name: str, run: Callable[[], ScreenStep]) -> ScreenStep:
        step = self._steps.get(name, lambda: self._cached(name, run))
        if step.stage:
            raise TaskError(step.stage, step.reason or "", step.log.encode())
        return step

    def _cached(self, name: str, run: Callable[[], ScreenStep]) -> ScreenStep:
        path = self._file(name)
        if path.exists() and not self.cache.fresh:
            step = ScreenStep.model_validate_json(path.read_bytes())
            expired = time.time() - path.stat().st_mtime > FAILURE_SECONDS
            if not (step.stage and (expired or self.cache.retry_failures)):
                return step
        try:
            step = run()
        except TaskError as error:
            step = ScreenStep(stage=error.stage, reason=error.reason, log=_tail(error.log))
        # A `suite` failure can mean that this installation lacks a parser, so it is not kept.
        if step.stage != "suite":
            write_atomically(path, step.model_dump_json().encode())
        return step

    def _reference(self) -> ScreenStep:
        submission = self.act_out(self.key.reference or Reference())
        if (run := self.run_tests(submission)).cut_short:
            # One slow spell must not exclude the task for a day.
            run = self.run_tests(submission)
        try:
            expectation = expectation_from(run, self.key)
        except TaskError:
            if not wanted_a_network(run):
                raise
            self.record_network()
            expectation = expectation_from(self.run_tests(submission), self.key)
        for attempt in range(2, self.cache.repeat + 1):
            verdict = judge(self.run_tests(submission), self.key, expectation)
            if not verdict.passed:
                self.flaky.add(failures_of(verdict))
                reason = f"flaky: the reference passed, then on run {attempt}: {verdict.reason}"
                raise TaskError("flaky", reason, verdict.log)
        return ScreenStep(expectation=expectation)

    def _noop(self) -> ScreenStep:
        was_recorded = self.network.exists
        key, reference = self.key, in_background(self.expectation)
        try:
            submission = self.act_out(Reference())
            runs = [self.run_tests(submission) for _ in range(self.cache.repeat)]
        finally:
            expectation = reference.result()
        if self.network.exists and not was_recorded:
            runs = [self.run_tests(submission) for _ in runs]
        verdicts = [judge(run, key, expectation) for run in runs]
        first = verdicts[0]
        for verdict in verdicts:
            if verdict.check_broke:
                raise TaskError("check", f"the check raises: {verdict.reason}", verdict.log)
            if changed := set(verdict.failed_tests) ^ set(first.failed_tests):
                self.flaky.add(changed)
                raise TaskError("flaky", f"flaky: {min(changed)} comes and goes", verdict.log)
        by_lists = expectation.by_lists if expectation else bool(key.fail_to_pass)
        for verdict in () if key.noop_passes else verdicts:
            failed = set(verdict.failed_tests) if by_lists else set()
            if verdict.passed or (failed and failed.isdisjoint(key.fail_to_pass)):
                raise TaskError("noop", "doing nothing passes", verdict.log)
        return ScreenStep(
            reason=first.reason, failed_tests=first.failed_tests, log=_tail(first.log)
        )


def _tail(log: bytes) -> str:
    return log[-_STORED_LOG:].decode(errors="replace")
