"""The two agents that need no model: `gold` applies the reference solution, `noop` nothing."""

from fairtrial.errors import TaskError
from fairtrial.runner.agents.protocol import Agent, Ending
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.workspace.applying import apply_reference
from fairtrial.suites.task import Task


class Gold(Agent):
    needs_reference = True

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        if (reference := self.briefing.reference) is None:
            raise TaskError("agent", "the task has no reference solution for `gold` to apply")
        apply_reference(reference, sandbox, budget.seconds_left)
        return Ending(output=reference.output)


class Noop(Agent):
    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        return Ending()
