"""What a session knows of a verifier."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fairtrial.errors import TaskError
from fairtrial.hashing import class_digest
from fairtrial.images.recipes import Recipe
from fairtrial.runner.sandbox.protocol import MAX_FILE, Sandbox, SandboxWrecked
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.workspace.applying import apply_reference
from fairtrial.runner.workspace.capture import capture_patch
from fairtrial.runner.workspace.sandboxes import TaskSandboxes
from fairtrial.suites.task import Problem, Reference, Task
from fairtrial.threads import Once


@dataclass(frozen=True)
class Verdict:
    score: float
    reason: str | None = None
    failed_tests: tuple[str, ...] = ()
    # Each test's status.
    results: Mapping[str, str] = field(default_factory=dict)
    log: bytes = b""
    flags: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The check itself raised, so there is no verdict on the work.
    check_broke: bool = False
    # On a task that was not screened, grading found that the reference fails too.
    reference_failed: bool = False
    # Whether the verdict stayed the `same` or `changed`, if the work had to be graded again.
    second_grading: Literal["same", "changed"] | None = None
    pass_mark: float = 1.0
    # Further numbers to record with the session.
    metrics: Mapping[str, float] = field(default_factory=dict)
    # How the grader was kept from the agent, where that differs from task to task.
    seal: str | None = None

    @property
    def passed(self) -> bool:
        return self.score >= self.pass_mark


@dataclass(frozen=True)
class Turn:
    """What an agent is asked once, and the sandbox as it sees it then."""

    task: Task
    sandbox: Sandbox


@dataclass(frozen=True)
class Screening:
    """What the screen learnt of a task that passed it."""

    # Test ids that the reference could not produce, and ids that matched only loosely.
    set_aside: tuple[str, ...] = ()
    loose_matches: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class GradingCache:
    """What a worker's verifiers remember, and how far they may trust it."""

    folder: Path
    # For `selftest`: run each step of the screen this many times, and trust nothing stored.
    repeat: int = 1
    fresh: bool = False
    retry_failures: bool = False
    verdicts: Once[Verdict] = field(default_factory=lambda: Once(capacity=128))


class Verifier(ABC):
    """One instance serves all of a task's sessions on a worker, from several threads.

    Only `grade` must be written. By default the patch is collected, and the screen requires the
    reference solution to pass and doing nothing to fail.
    """

    # Whether a stored submission can be graded again. Not so if `collect` runs the tests.
    regradable = True

    def __init__(self, problem: Problem, sandboxes: TaskSandboxes, cache: GradingCache) -> None:
        self.problem, self.sandboxes, self.cache = problem, sandboxes, cache

    @classmethod
    def version(cls) -> str:
        """Changes whenever a verdict could. Rows from another version are graded again."""
        return class_digest(cls)

    @classmethod
    def sandboxes_class(cls) -> type[TaskSandboxes]:
        """What builds the task's image and opens its sandboxes."""
        return TaskSandboxes

    @classmethod
    def complete_recipe(cls, problem: Problem, recipe: Recipe) -> Recipe:
        """Called before the image is built. Raises TaskError if the task cannot be graded."""
        return recipe

    @classmethod
    def lacking(cls, problem: Problem, recipe: Recipe) -> str | None:
        """What the user must install or supply to grade the task. A run stops before it starts."""
        return None

    def observe(self, sandbox: Sandbox) -> bytes:
        """The state of the task's world outside the workspace, before the agent starts."""
        if not (command := self.problem.key.observe):
            return b""
        if (done := sandbox.query(command, max_output=MAX_FILE)).status:
            raise TaskError("observe", f"the observe command exited {done.status}", done.output)
        return done.output

    def turns(self, sandbox: Sandbox, *, with_reference: bool) -> Iterator[Turn]:
        """The agent is started anew for each. Between two, the verifier has the sandbox."""
        yield Turn(self.problem.task, sandbox)

    def collect(self, sandbox: Sandbox, start: bytes, output: str) -> Submission:
        """Takes the work out of the live sandbox. Raises SandboxWrecked if there is none left."""
        try:
            end = self.observe(sandbox)
        except TaskError as error:
            # The command worked before the agent started, so the agent has broken it.
            cause = error.log.decode(errors="replace").strip()[-200:]
            raise SandboxWrecked(f"the world could not be read back: {cause}") from None
        patch, notes = capture_patch(sandbox)
        return Submission(patch, output, start, end, notes=notes)

    @abstractmethod
    def grade(self, submission: Submission) -> Verdict:
        """Raises TaskError if the grader is at fault, and InfrastructureError for an outage."""

    def screen(self) -> Screening:
        """Raises TaskError unless the task can tell a solution from none."""
        key = self.problem.key
        for _ in range(self.cache.repeat):
            if key.reference and not (verdict := self.replay(key.reference)).passed:
                reason = f"the reference solution fails: {verdict.reason}"
                raise TaskError("reference", reason, verdict.log)
            if not key.noop_passes and (verdict := self.replay(Reference())).passed:
                raise TaskError("noop", "doing nothing passes", verdict.log)
        return Screening()

    def replay(self, solution: Reference) -> Verdict:
        return self.grade(self.act_out(solution))

    def act_out(self, solution: Reference) -> Submission:
        """What an agent would submit if it applied this solution."""
        with self.sandboxes.open() as sandbox:
            start = self.observe(sandbox)
            apply_reference(solution, sandbox)
            return self.collect(sandbox, start, solution.output)
