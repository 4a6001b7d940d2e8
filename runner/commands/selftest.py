"""The screen by itself, with no agent and no model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from fairtrial.errors import TaskError
from fairtrial.runner.commands.selection import select_problems
from fairtrial.runner.config.options import Settings
from fairtrial.runner.sandbox.choose import choose_sandbox
from fairtrial.runner.worker.bench import Bench
from fairtrial.runner.worker.screen import Screen
from fairtrial.suites.task import Problem
from fairtrial.threads import in_order, usable_cpus


@dataclass(frozen=True)
class Health:
    task: str
    state: Literal["ok", "bad", "unverified"]
    reason: str | None = None
    set_aside: tuple[str, ...] = ()
    loose_matches: tuple[str, ...] = ()


def selftest(settings: Settings, repeat: int, say: Callable[[str], None]) -> Iterator[Health]:
    problems = select_problems(settings)
    kind = choose_sandbox(settings, harmless=all(each.builtin for each in problems), say=say)
    with Bench(settings, kind=kind) as bench:
        screen = Screen(bench, repeat=repeat, fresh=True)

        def examine(problem: Problem) -> Health:
            try:
                with screen.station(problem) as station:
                    expectation = screen.expectation(station)
            except TaskError as error:
                return Health(problem.task.id, "bad", error.reason)
            if expectation is None:
                return Health(problem.task.id, "unverified")
            return Health(problem.task.id, "ok", None, expectation.set_aside, expectation.loose)

        yield from in_order(examine, problems, settings.jobs or usable_cpus() + 1)
