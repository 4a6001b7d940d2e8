"""Checks, before any token is spent on a task, that it can tell a solution from none."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fairtrial.errors import TaskError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.images.builder import FAILURE_SECONDS
from fairtrial.images.environment import Environment
from fairtrial.images.recipes import NOW, Recipe
from fairtrial.records import Frozen
from fairtrial.runner.verifiers.hidden_tests.running import GRADER_VERSION
from fairtrial.runner.verifiers.hidden_tests.verdict import (
    Expectation,
    Verdict,
    expectation_from,
    judge,
)
from fairtrial.runner.verifiers.seal import verify_seal
from fairtrial.runner.worker.bench import Bench, Station
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import Once, in_background

_STORED_LOG = 2**16
_MAY_BE_DRIFT = ("install", "reference", "noop")


class Finding(Frozen):
    """What one step of the screen found, as cached."""

    stage: str | None = None
    reason: str | None = None
    log: str = ""
    expectation: Expectation | None = None
    # For doing nothing: why it fails, which is also the verdict on every empty patch.
    failed_tests: tuple[str, ...] = ()


class Screen:
    def __init__(self, bench: Bench, *, repeat: int = 1, fresh: bool = False) -> None:
        self._bench, self._repeat, self._fresh = bench, repeat, fresh
        self._findings = Once[Finding](capacity=4096)
        self._recipes = Once[Recipe](capacity=100_000)
        self._sealed = Once[None](capacity=4096)

    @contextmanager
    def station(self, problem: Problem, *, whole: bool = True) -> Iterator[Station]:
        """The task in an environment that passed the screen, or with `whole` off, was built."""
        recipe = self._recipes.get(
            (problem.content_hash, whole), lambda: self._working_recipe(problem, whole)
        )
        with self._bench.station(problem, recipe) as station:
            if whole:
                self._check(station)
            yield station

    def keep_to(self, station: Station) -> None:
        """From now on, give this station even where the screen is not asked for."""
        self._recipes.forget(key := (station.problem.content_hash, False))
        self._recipes.get(key, lambda: station.recipe)

    def _working_recipe(self, problem: Problem, whole: bool) -> Recipe:
        key = problem.key
        if not (key.check or key.fail_to_pass):
            raise TaskError("suite", "FAIL_TO_PASS is empty, so nothing would show a fix")
        recipe, environment = self._bench.recipe(problem), None
        try:
            with self._bench.station(problem, recipe) as station:
                environment = station.environment
                if whole:
                    self._check(station)
            return recipe
        except TaskError as error:
            drifted = error.stage in _MAY_BE_DRIFT and may_drift(recipe, environment)
            if not (day := drifted and self._bench.builder.own_day(problem.task, recipe)):
                raise
            first = error
        dated = recipe.model_copy(update={"as_of": day})
        try:
            with self._bench.station(problem, dated) as station:
                if whole:
                    self._check(station)
            return dated
        except TaskError as again:
            reason = f"{first.reason}; and with the packages of {dated.as_of}: {again.reason}"
            divider = f"\n\n=== again, with the packages of {dated.as_of} ===\n".encode()
            raise TaskError(first.stage, reason, first.log + divider + again.log) from None

    def _check(self, station: Station) -> None:
        self._found("noop", station)

    def expectation(self, station: Station) -> Expectation | None:
        """None where there is no reference solution. Raises TaskError if it fails."""
        if station.problem.key.reference is None:
            return None
        return self._found("reference", station).expectation

    def verdict_on_nothing(self, station: Station) -> Verdict:
        found = self._found("noop", station)
        return Verdict(False, found.reason, found.failed_tests, log=found.log.encode())

    def _found(self, step: str, station: Station) -> Finding:
        key = (step, station.problem.content_hash, station.environment.image_id)
        finding = self._findings.get(key, lambda: self._cached(step, station))
        if finding.stage:
            raise TaskError(finding.stage, finding.reason or "", finding.log.encode())
        return finding

    def _cached(self, step: str, station: Station) -> Finding:
        settings = self._bench.settings
        subject = [step, station.problem.content_hash, station.environment.image_id]
        conditions = [station.recipe.model_dump(), GRADER_VERSION, self._bench.backend.describe()]
        limits = [settings.test_timeout, settings.memory, settings.cpus]
        path = self._bench.cache / "screens" / f"{digest([subject, conditions, limits])}.json"
        if path.exists() and not self._fresh:
            finding = Finding.model_validate_json(path.read_bytes())
            expired = time.time() - path.stat().st_mtime > FAILURE_SECONDS
            if not (finding.stage and (expired or settings.retry_excluded)):
                return finding
        try:
            finding = self._reference(station) if step == "reference" else self._noop(station)
        except TaskError as error:
            finding = Finding(stage=error.stage, reason=error.reason, log=_tail(error.log))
        # What is missing from this installation says nothing of the task.
        if finding.stage != "suite":
            write_atomically(path, finding.model_dump_json().encode())
        return finding

    def _reference(self, station: Station) -> Finding:
        key = station.problem.key
        assert key.reference
        evidence = self._bench.act_out(station, key.reference)
        expectation = expectation_from(self._bench.test(station, evidence), key)
        for attempt in range(2, self._repeat + 1):
            verdict = judge(self._bench.test(station, evidence), key, expectation)
            if not verdict.passed:
                reason = f"flaky: the reference passed, then on run {attempt}: {verdict.reason}"
                raise TaskError("flaky", reason, verdict.log)
        return Finding(expectation=expectation)

    def _noop(self, station: Station) -> Finding:
        key, reference = station.problem.key, in_background(lambda: self.expectation(station))
        try:
            self._sealed.get(station.environment.image_id, lambda: self._verify_seal(station))
            evidence = self._bench.act_out(station, Reference())
            runs = [self._bench.test(station, evidence) for _ in range(self._repeat)]
        finally:
            expectation = reference.result()
        verdicts = [judge(run, key, expectation) for run in runs]
        first = verdicts[0]
        for verdict in verdicts:
            if verdict.check_broke:
                raise TaskError("check", f"the check raises: {verdict.reason}", verdict.log)
            if changed := set(verdict.failed_tests) ^ set(first.failed_tests):
                raise TaskError("flaky", f"flaky: {min(changed)} comes and goes", verdict.log)
        by_lists = expectation.by_lists if expectation else bool(key.fail_to_pass)
        for verdict in () if key.noop_passes else verdicts:
            failed = set(verdict.failed_tests) if by_lists else set()
            if verdict.passed or (failed and failed.isdisjoint(key.fail_to_pass)):
                raise TaskError("noop", "doing nothing passes", verdict.log)
        return Finding(reason=first.reason, failed_tests=first.failed_tests, log=_tail(first.log))

    def _verify_seal(self, station: Station) -> None:
        facts = self._bench.backend.describe()
        if facts.get("security") != "none":
            with self._bench.sandbox(station) as sandbox:
                # Where a policy filters the traffic, the backend has proven that by itself.
                verify_seal(sandbox, station.problem, check_routes=facts.get("network") != "policy")


def may_drift(recipe: Recipe, environment: Environment | None) -> bool:
    """Whether packages were resolved as of today only because nobody named a date."""
    return recipe.as_of is None and (environment is None or environment.as_of == NOW)


def _tail(log: bytes) -> str:
    return log[-_STORED_LOG:].decode(errors="replace")
