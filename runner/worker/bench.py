"""One machine's means of opening a task's sandboxes and grading work on it."""

import dataclasses
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Self

from fairtrial.errors import InfrastructureError, RunStopped, TaskError
from fairtrial.images.builder import Builder
from fairtrial.images.environment import Environment, Runtime
from fairtrial.images.eviction import Eviction
from fairtrial.images.recipes import Recipe, Recipes
from fairtrial.runner.agents.reference import apply_reference
from fairtrial.runner.config.loading import cache_dir, load_recipes_for
from fairtrial.runner.config.options import Settings
from fairtrial.runner.sandbox.choose import choose_sandbox, open_backend
from fairtrial.runner.sandbox.protocol import MAX_FILE, Sandbox, SandboxSpec, SandboxWrecked
from fairtrial.runner.verifiers.capture import capture_patch, seed_workspace
from fairtrial.runner.verifiers.evidence import Evidence
from fairtrial.runner.verifiers.hidden_tests.commands import with_test_command
from fairtrial.runner.verifiers.hidden_tests.running import run_hidden_tests
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun, Verdict, judge
from fairtrial.runner.verifiers.shell_scripts import invocation
from fairtrial.suites.mirrors import Mirrors
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import Once

# For set-up and taking the patch, beyond the tests' time, or the agent's and as much of waiting.
_SPARE_SECONDS = 900


@dataclass(frozen=True)
class Station:
    """A task, with the recipe and environment that it runs in."""

    problem: Problem
    recipe: Recipe
    environment: Environment


class Bench:
    """Safe to share among threads. Closing it removes whatever it still has open."""

    def __init__(
        self,
        settings: Settings,
        *,
        kind: str | None = None,
        recipes: Recipes | None = None,
        run_id: str | None = None,
    ) -> None:
        self.settings, self.cache = settings, cache_dir(settings)
        self._recipes = recipes or load_recipes_for(settings)
        kind = kind or choose_sandbox(settings, harmless=False, say=lambda _: None)
        self.backend, store = open_backend(kind, settings, run_id or secrets.token_hex(6))
        mirrors = Mirrors(self.cache, settings.repo_url)
        self.builder = Builder(store, mirrors, self.cache, retry_failures=settings.retry_excluded)
        self._eviction = Eviction(store, settings.max_disk)
        self._environments = Once[Environment](capacity=1024)
        self._opening, self._closed, self._gate = 0, False, threading.Condition()
        self._turn_to_open = threading.Semaphore(self.backend.opens_at_once)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._gate:
            self._closed = True
            # A sandbox that is halfway open would otherwise appear after the last sweep.
            self._gate.wait_for(lambda: not self._opening, timeout=30)
        self.builder.store.close()
        self.backend.reap()

    def recipe(self, problem: Problem) -> Recipe:
        if problem.key.unsupported:
            raise TaskError("suite", problem.key.unsupported)
        return with_test_command(problem, self._recipes.for_task(problem.task))

    @contextmanager
    def station(self, problem: Problem, recipe: Recipe | None = None) -> Iterator[Station]:
        """Builds the task's image if need be, and keeps it from eviction meanwhile."""
        recipe = recipe or self.recipe(problem)
        key = (problem.content_hash, recipe.as_of)

        def build() -> Environment:
            environment = self.builder.environment(problem.task, recipe)
            self._eviction.admit(environment)
            return environment

        while True:
            environment = self._environments.get(key, build)
            with self._eviction.using(environment) as present:
                if present:
                    yield Station(problem, recipe, environment)
                    return
            self._environments.forget(key)

    def prepare(self, problem: Problem) -> Environment:
        with self.station(problem) as station:
            return station.environment

    def replay(self, problem: Problem, reference: Reference) -> Verdict:
        """Act a solution out as an agent would, and grade it."""
        with self.station(problem) as station:
            return judge(self.test(station, self.act_out(station, reference)), problem.key, None)

    @contextmanager
    def sandbox(
        self, station: Station, *, grading: bool = False, runtime: Runtime | None = None
    ) -> Iterator[Sandbox]:
        environment, settings = station.environment, self.settings
        spec = SandboxSpec(
            image=environment.image,
            workdir=environment.workdir,
            memory=settings.memory,
            cpus=settings.cpus,
            lifetime=(settings.test_timeout if grading else 2 * settings.timeout) + _SPARE_SECONDS,
            network=grading and station.recipe.grading_network,
            runtimes=(runtime,) if runtime else (),
        )
        with ExitStack() as stack:
            with self._turn_to_open:
                sandbox = stack.enter_context(closing(self._open(spec)))
                _run_prelude(sandbox, environment)
            task = station.problem.task
            if (task.repo or task.setup) and self.backend.name != "local" and not grading:
                sandbox.exec(invocation("before_agent"))
            if task.seed:
                seed_workspace(sandbox, task.seed)
            yield sandbox

    def _open(self, spec: SandboxSpec) -> Sandbox:
        with self._gate:
            if self._closed:
                raise RunStopped("the run is ending")
            self._opening += 1
        try:
            return self.backend.open(spec)
        finally:
            with self._gate:
                self._opening -= 1
                self._gate.notify_all()

    def act_out(self, station: Station, reference: Reference) -> Evidence:
        key = station.problem.key
        if not (reference.files or reference.command or key.observe):
            return Evidence(reference.patch.encode(), reference.output)
        with self.sandbox(station) as sandbox:
            start = observe_start(sandbox, station.problem)
            apply_reference(reference, sandbox)
            return gather_evidence(sandbox, station.problem, start, reference.output)

    def test(self, station: Station, evidence: Evidence) -> TestRun:
        with self.sandbox(station, grading=True) as sandbox:
            timeout = self.settings.test_timeout
            try:
                return run_hidden_tests(sandbox, station.problem, station.recipe, evidence, timeout)
            except SandboxWrecked as error:
                return TestRun(stopped=f"the tests wrecked their sandbox: {error}")


def _run_prelude(sandbox: Sandbox, environment: Environment) -> None:
    if environment.prelude:
        done = sandbox.exec(f"set -e\n{environment.prelude}", stdin=environment.prelude_input)
        if done.status:
            cause = done.text.strip()[-200:]
            raise InfrastructureError(f"setting the workspace up failed: {cause}")


def observe_start(sandbox: Sandbox, problem: Problem) -> bytes:
    if not problem.key.observe:
        return b""
    if (done := sandbox.query(problem.key.observe, max_output=MAX_FILE)).status:
        raise TaskError("observe", f"the observe command exited {done.status}", done.output)
    return done.output


def gather_evidence(sandbox: Sandbox, problem: Problem, start: bytes, output: str) -> Evidence:
    evidence = Evidence(b"", output, start)
    if problem.key.observe:
        # The agent has had the run of this sandbox, so a failure here is of its making.
        if (done := sandbox.query(problem.key.observe, max_output=MAX_FILE)).status:
            raise SandboxWrecked(f"the world could not be read back: {done.text.strip()[-200:]}")
        evidence = dataclasses.replace(evidence, end=done.output)
    patch, notes = capture_patch(sandbox)
    return dataclasses.replace(evidence, patch=patch, notes=notes)
