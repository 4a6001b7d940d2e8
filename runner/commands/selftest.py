"""The screen by itself, with no agent and no model."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

from fairtrial.errors import TaskError
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.task import Problem
from fairtrial.threads import in_order, thread_count


@dataclass(frozen=True)
class TaskHealth:
    task: str
    state: Literal["ok", "bad", "unverified"]
    reason: str | None = None
    set_aside: tuple[str, ...] = ()
    loose_matches: tuple[str, ...] = ()


def selftest(config: ConfigFile = None, *, repeat: int = 1, **options: Any) -> Iterator[TaskHealth]:
    """Yields, task by task, whether the reference passes and doing nothing fails."""
    request = Request.of(config, **options)
    request.require_graders(request.problems)
    backend = request.choose_backend(harmless=all(each.builtin for each in request.problems))
    # A selftest is asked for in order to try again, so no remembered failure may answer it.
    setup = replace(request.preparer_setup(backend), retry_failures=True)
    with closing(Preparer(setup, repeat=repeat, fresh=True)) as preparer:

        def examine(problem: Problem) -> TaskHealth:
            try:
                with preparer.prepare(problem) as task:
                    found = preparer.screening(task)
            except TaskError as error:
                return TaskHealth(problem.task.id, "bad", error.reason)
            state: Literal["ok", "unverified"] = "ok" if problem.key.reference else "unverified"
            return TaskHealth(problem.task.id, state, None, found.set_aside, found.loose_matches)

        yield from in_order(examine, request.problems, thread_count(request.options.run.jobs))
