"""The screen by itself, with no agent."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from fairtrial.errors import InputError, TaskError
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.commands.strength import MAX_PROMPT_PART, Strength, Writer, measure_strength
from fairtrial.runner.verifiers.judges import INSTRUCTION_CHARACTERS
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
    strength: Strength | None = None


def selftest(
    config: ConfigFile = None,
    *,
    repeat: int = 1,
    strength: int = 0,
    model: str | None = None,
    **options: Any,
) -> Iterator[TaskHealth]:
    """Yields, task by task, whether the reference passes and doing nothing fails.

    It also grades up to `strength` wrong versions of each reference, some written by `model`.
    """
    if strength < 0 or (model and not strength):
        raise InputError("--strength: give the number of wrong versions to grade, 1 or more")
    # The configuration's model is there for `run`, and would be paid for unasked.
    request = Request.of(config, model=model, **options)
    request.require_graders(request.problems)
    writer: Writer | None = None
    if model:
        longest = INSTRUCTION_CHARACTERS + 2 * MAX_PROMPT_PART
        calls = confirmed_calls(request, model, len(request.problems), longest)
        writer = partial(calls.complete, model)
    backend = request.choose_backend(harmless=all(each.builtin for each in request.problems))
    # A selftest is asked for in order to try again, so no remembered failure may answer it.
    setup = replace(request.preparer_setup(backend), retry_failures=True)
    with closing(Preparer(setup, repeat=repeat, fresh=True)) as preparer:

        def examine(problem: Problem) -> TaskHealth:
            try:
                with preparer.prepare(problem) as task:
                    found = preparer.screening(task)
                    measured = measure_strength(task, strength, writer) if strength else None
            except TaskError as error:
                return TaskHealth(problem.task.id, "bad", error.reason)
            state: Literal["ok", "unverified"] = "ok" if problem.key.reference else "unverified"
            return TaskHealth(
                problem.task.id, state, None, found.set_aside, found.loose_matches, measured
            )

        yield from in_order(examine, request.problems, thread_count(request.options.run.jobs))
