"""Opens sandboxes with a task's workspace in them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import ClassVar

from fairtrial.errors import InfrastructureError
from fairtrial.images.builder import Builder
from fairtrial.images.environment import Environment, Runtime
from fairtrial.images.layers import Layer
from fairtrial.images.recipes import Recipe
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.sandbox.opener import SandboxOpener
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxSpec
from fairtrial.runner.workspace.capture import seed_workspace
from fairtrial.runner.workspace.shell_scripts import invocation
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
        return cls(problem.task, recipe, builder.environment(problem.task, recipe), limits, opener)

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
            own_system = self.opener.backend.capabilities.own_system
            if (task.repo or task.setup) and own_system and not grading:
                sandbox.exec(invocation("before_agent"))
            if task.seed:
                seed_workspace(sandbox, task.seed)
            yield sandbox

    def _run_prelude(self, sandbox: Sandbox) -> None:
        if prelude := self.environment.prelude:
            done = sandbox.exec(f"set -e\n{prelude}", stdin=self.environment.prelude_input)
            if done.status:
                cause = done.text.strip()[-200:]
                raise InfrastructureError(f"setting the workspace up failed: {cause}")
