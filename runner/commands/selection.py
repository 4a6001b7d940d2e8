"""Which tasks the options name."""

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.config.options import Settings
from fairtrial.suites.load import load_builtin, load_cases, load_suite
from fairtrial.suites.task import Problem


def select_problems(settings: Settings) -> list[Problem]:
    return narrow(all_problems(settings), settings)


def all_problems(settings: Settings) -> list[Problem]:
    problems: list[Problem] = []
    if settings.suite:
        problems += load_suite(settings.suite, settings.split)
    if settings.cases:
        problems += load_cases(settings.cases)
    if settings.builtin or not problems:
        problems += load_builtin(settings.builtin or "code")
    from fairtrial.runner.plugins.loading import plugin_problems

    problems += plugin_problems(settings)
    seen: set[str] = set()
    for problem in problems:
        if problem.task.id in seen:
            raise InputError(f"two sources both have a task named {problem.task.id!r}")
        seen.add(problem.task.id)
    return problems


def narrow(problems: list[Problem], settings: Settings) -> list[Problem]:
    if settings.only:
        known, wanted = {problem.task.id for problem in problems}, set(settings.only)
        for name in sorted(wanted - known):
            raise InputError(f"--only: there is no task {name!r}{suggestion(name, known)}")
        problems = [problem for problem in problems if problem.task.id in wanted]
    return problems[: settings.limit]
