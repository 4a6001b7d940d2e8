"""Opens sandboxes with a task's workspace in them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import ClassVar

from fairtrial.errors import InfrastructureError
from fairtrial.images.builder import Builder
from fairtrial.images.environment import Environment, Runtime, RuntimeRecipe
from fairtrial.images.layers import Layer
from fairtrial.images.recipes import Recipe
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.sandbox.opener import SandboxOpener
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxSpec
from fairtrial.runner.workspace.capture import seed_workspace
from fairtrial.runner.workspace.survey import Survey
from fairtrial.suites.task import Problem, Task

# Added to a sandbox's lifetime, to cover set-up and collecting the patch.
SPARE_SECONDS = 900


@dataclass(frozen=True)
class TaskSandboxes:
    task: Task
    recipe: Recipe
    environment: Environment
    # The run's limits, with the task's own in their place where it has any.
    limits: SessionLimits
    opener: SandboxOpener
    # With `has_own_layers`, the images that a cluster needs, the task's own last.
    layers: tuple[Layer, ...] = ()
    # A Python that is mounted in every sandbox, and the names of the sidecars beside them.
    toolbox: Runtime | None = None
    neighbours: tuple[str, ...] = ()
    # For an image that may hold other copies of the project.
    survey: Survey | None = None
    builder: Builder | None = None

    has_own_layers: ClassVar[bool] = False

    @classmethod
    def build(
        cls,
        problem: Problem,
        recipe: Recipe,
        builder: Builder,
        limits: SessionLimits,
        opener: SandboxOpener,
    ) -> "TaskSandboxes":
        task, environment = problem.task, builder.environment(problem.task, recipe)
        has_own_image = task.repo or task.setup or task.image or recipe.image
        survey = None
        if has_own_image and opener.backend.capabilities.own_system:
            survey = Survey(task, environment.image_id, builder.cache)
        return cls(task, recipe, environment, limits, opener, survey=survey, builder=builder)

    def make_toolbox(self) -> Runtime | None:
        return self.builder.runtime(RuntimeRecipe()) if self.builder else self.toolbox

    def open_for_inspection(self) -> AbstractContextManager[Sandbox]:
        """A sandbox in which to look for what an agent must not find."""
        return self.open()

    @contextmanager
    def open(
        self, *, grading: bool = False, runtime: Runtime | None = None, waiting: float = 0
    ) -> Iterator[Sandbox]:
        """A fresh sandbox, for an agent with its runtime or else for grading.

        It lasts for `waiting` seconds beyond its time limit.
        """
        task, limits = self.task, self.limits
        seconds = limits.test_timeout if grading else limits.timeout + waiting
        spec = SandboxSpec(
            image=self.environment.image,
            workdir=self.environment.workdir,
            memory=limits.memory,
            cpus=limits.cpus,
            lifetime=seconds + SPARE_SECONDS,
            network=grading and self.recipe.grading_network,
            runtimes=(runtime,) if runtime else (),
        )
        with closing(self.opener.open(spec, self._run_prelude)) as sandbox:
            if self.survey and not grading:
                self.survey.ready_for_an_agent(sandbox)
            if task.seed:
                seed_workspace(sandbox, task.seed)
            yield sandbox

    def _run_prelude(self, sandbox: Sandbox) -> None:
        if prelude := self.environment.prelude:
            done = sandbox.exec(f"set -e\n{prelude}", stdin=self.environment.prelude_input)
            if done.status:
                cause = done.text.strip()[-200:]
                raise InfrastructureError(f"setting the workspace up failed: {cause}")
