"""Prepares a task: builds its image, checks the seal, and runs the screen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from fairtrial.errors import TaskError
from fairtrial.images.builder import Builder
from fairtrial.images.environment import Environment
from fairtrial.images.eviction import Eviction
from fairtrial.images.recipes import NOW, Recipe, Recipes
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.sandbox.opener import SandboxOpener
from fairtrial.runner.sandbox.protocol import Backend, BackendSetup
from fairtrial.runner.session import PreparedTask
from fairtrial.runner.verifiers.protocol import GradingCache, Screening, Verdict, Verifier
from fairtrial.runner.workspace.seal import verify_seal
from fairtrial.suites.mirrors import Mirrors
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import Once, in_background

# Failures at these stages may come from packages that are newer than the task.
_MAY_BE_DRIFT = ("install", "reference", "noop")


@dataclass(frozen=True)
class PreparerSetup:
    backend: type[Backend]
    backend_setup: BackendSetup
    verifiers: Mapping[str, type[Verifier]]
    recipes: Recipes
    repo_url: str | None
    limits: SessionLimits
    # Whether to try again the builds and screens that are remembered to have failed.
    retry_failures: bool = False
    allowed: Permissions = field(default_factory=Permissions)


class Preparer:
    """Safe to share among threads. Closing it removes every sandbox that is still open."""

    def __init__(self, setup: PreparerSetup, *, repeat: int = 1, fresh: bool = False) -> None:
        self._setup, options = setup, setup.backend_setup.options
        self.backend = setup.backend(setup.backend_setup)
        self._opener = SandboxOpener(self.backend, setup.allowed)
        images, mirrors = self.backend.images, Mirrors(options.cache, setup.repo_url)
        self.mirrors = mirrors
        self.eviction = Eviction(images, options.max_disk)
        self.builder = Builder(
            images,
            mirrors,
            options.cache,
            retry_failures=setup.retry_failures,
            image_map=options.image_map,
            claim=self.eviction.claim,
        )
        self._cache = GradingCache(options.cache, repeat, fresh, setup.retry_failures)
        self._built = Once[PreparedTask](capacity=1024)
        self._screenings = Once[Screening](capacity=4096)
        self._sealed = Once[None](capacity=4096)
        self._recipes = Once[Recipe](capacity=100_000)

    def close(self) -> None:
        self._opener.close()

    @contextmanager
    def prepare(self, problem: Problem, *, screen: bool = True) -> Iterator[PreparedTask]:
        """The task in an environment that passed the screen, or without `screen`, was built."""
        key = (problem.content_hash, screen)
        recipe = self._recipes.get(key, lambda: self._working_recipe(problem, screen))
        with self.build(problem, recipe) as task:
            if screen:
                self.screening(task)
            yield task

    def keep_to(self, task: PreparedTask) -> None:
        """From now on, use this task's recipe even where the screen is not asked for."""
        self._recipes.forget(key := (task.problem.content_hash, False))
        self._recipes.get(key, lambda: task.sandboxes.recipe)

    def recipe(self, problem: Problem) -> Recipe:
        if problem.key.unsupported:
            raise TaskError("suite", problem.key.unsupported)
        recipe = self._setup.recipes.for_task(problem.task)
        return self._setup.verifiers[problem.key.verifier].complete_recipe(problem, recipe)

    @contextmanager
    def build(self, problem: Problem, recipe: Recipe | None = None) -> Iterator[PreparedTask]:
        """Builds the task's image if need be, and keeps it from eviction meanwhile."""
        recipe = recipe or self.recipe(problem)
        with self.eviction.using(problem.task.id) as evictions:
            key = (problem.content_hash, recipe.as_of, evictions)
            yield self._built.get(key, lambda: self._build(problem, recipe))

    def replay(self, problem: Problem, solution: Reference) -> Verdict:
        """Acts a solution out as an agent would, and grades it."""
        with self.build(problem) as task:
            return task.verifier.replay(solution)

    def screening(self, task: PreparedTask) -> Screening:
        """The seal is checked in every run, although the screen's result may come from a cache."""
        return self._screenings.get(task.verifier, lambda: self._screen(task))

    def _screen(self, task: PreparedTask) -> Screening:
        image_id = task.sandboxes.environment.image_id
        sealed = in_background(lambda: self._sealed.get(image_id, lambda: self._verify_seal(task)))
        try:
            return task.verifier.screen()
        finally:
            sealed.result()

    def _build(self, problem: Problem, recipe: Recipe) -> PreparedTask:
        verifier_class = self._setup.verifiers[problem.key.verifier]
        limits = replace(self._setup.limits, **problem.task.limits.model_dump(exclude_none=True))
        build = verifier_class.sandboxes_class().build
        sandboxes = build(problem, recipe, self.builder, limits, self._opener)
        self.eviction.make_room()
        verifier = verifier_class(problem, sandboxes, self._cache)
        return PreparedTask(problem, sandboxes, verifier)

    def _verify_seal(self, task: PreparedTask) -> None:
        capabilities = self.backend.capabilities
        if capabilities.isolated:
            with task.sandboxes.open_for_inspection() as sandbox:
                routes, survey = capabilities.no_routes, task.sandboxes.survey
                verify_seal(sandbox, task.problem, check_routes=routes, survey=survey)

    def _working_recipe(self, problem: Problem, screen: bool) -> Recipe:
        """The task's recipe, or if that fails, the same with the packages of the task's date."""
        recipe, environment = self.recipe(problem), None
        try:
            with self.build(problem, recipe) as task:
                environment = task.sandboxes.environment
                if screen:
                    self.screening(task)
            return recipe
        except TaskError as error:
            drifted = error.stage in _MAY_BE_DRIFT and may_drift(recipe, environment)
            if not (day := drifted and self.builder.own_day(problem.task, recipe)):
                raise
            first = error
        dated = recipe.model_copy(update={"as_of": day})
        try:
            with self.build(problem, dated) as task:
                if screen:
                    self.screening(task)
            return dated
        except TaskError as again:
            reason = f"{first.reason}; and with the packages of {day}: {again.reason}"
            divider = f"\n\n=== again, with the packages of {day} ===\n".encode()
            raise TaskError(first.stage, reason, first.log + divider + again.log) from None


def may_drift(recipe: Recipe, environment: Environment | None) -> bool:
    """Whether packages were resolved as of today only because nobody named a date."""
    return recipe.as_of is None and (environment is None or environment.as_of == NOW)
