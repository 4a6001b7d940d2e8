"""The main job: every task × variant × trial."""

from typing import Any

from fairtrial.runner.commands.planning import plan_run
from fairtrial.runner.commands.report import check_decisions, concluded
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.driver.execution import carry_out, default_folder
from fairtrial.runner.driver.lineup import variant_names
from fairtrial.runner.report.results import Results, load


def run(config: ConfigFile = None, **options: Any) -> Results:
    """Run every task × variant × trial, or resume or extend the run in `out`.

    A run that calls a real model needs `yes=True`. Raises `InputError` for bad options or files,
    and `Incomplete` if the run stops short.
    """
    request = Request.resuming(config, **options)
    decisions, path = request.options.decisions, request.options.run.out or default_folder()
    names = variant_names(request.options.variants)
    check_decisions(decisions, path, [*names, *(request.stored.variants if request.stored else ())])
    plan = plan_run(request)

    def confirm(sessions: int) -> None:
        from fairtrial.runner.commands.plan import describe_plan

        free = not plan.paid_models
        request.watcher.confirm(describe_plan(request, sessions), yes=plan.spending.yes or free)

    carry_out(plan, path, request.watcher, confirm)
    return concluded(load(path), decisions)
