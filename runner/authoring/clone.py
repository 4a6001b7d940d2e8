"""Turns a git clone into a suite of tasks from its history."""

from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.runner.authoring.mining import Mined, mine_for
from fairtrial.runner.authoring.saved_recipe import FOLDER, with_recipe
from fairtrial.runner.commands.request import Request

DEFAULT_TASKS = 20
# How many of the newest commits that change code and tests are tried, for each task wanted.
COMMITS_PER_TASK = 5
# When this many builds fail and no task is kept, the recipe is at fault.
MAX_FAILED_BUILDS = 5


def suite_options(clone: Path, request: Request) -> dict[str, object]:
    """Mines the tasks that the clone's suite lacks, and gives the options that name that suite."""
    tasks, say = clone / FOLDER / "tasks.jsonl", request.watcher.say
    request = with_recipe(clone, request)
    wanted = request.options.tasks.limit or max(DEFAULT_TASKS, request.options.tasks.sample or 0)
    failed_builds, last = 0, "no commit is left to try that changes both code and tests"
    for result in mine_for(request, clone, tasks, limit=wanted, newest=wanted * COMMITS_PER_TASK):
        say(result.summary)
        if not isinstance(result, Mined):
            failed_builds += result.reason.startswith("install")
            last = result.summary
        if failed_builds >= MAX_FAILED_BUILDS and not tasks.exists():
            break
    recipes = request.options.environment.recipes
    if not tasks.exists():
        advice = f"; check {recipes}" if recipes else ""
        raise InputError(f"{clone}: no task could be mined ({last}){advice}")
    say(f"The tasks are in {tasks}.")
    found = {"suite": str(tasks), "repo_url": str(clone.resolve())}
    return {**found, "recipes": recipes} if recipes else {**found}
