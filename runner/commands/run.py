"""The main job: every task × variant × trial."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fairtrial.runner.commands.planning import plan_run
from fairtrial.runner.commands.report import check_decisions, concluded
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.driver.execution import carry_out, default_folder
from fairtrial.runner.driver.factorial import ALL_GUARDS
from fairtrial.runner.driver.lineup import PRESETS, variant_names
from fairtrial.runner.report.results import Results, load
from fairtrial.runner.store.folder import RunFolder


def run(config: ConfigFile = None, **options: Any) -> Results:
    """Run every task × variant × trial, or resume or extend the run in `out`.

    A run that calls a real model needs `yes=True`. Raises `InputError` for bad options or files,
    and `Incomplete` if the run stops short.
    """
    request = Request.resuming(config, **options)
    decisions, path = request.options.decisions, request.options.run.out or default_folder()
    names = variant_names(request.options.variants)
    if request.options.variants.factors == (ALL_GUARDS,):
        names = list(PRESETS["ablate"])
    check_decisions(decisions, path, [*names, *(request.stored.variants if request.stored else ())])
    asked = _carry_out(request, path, agreed=False)
    if request.factorial and not request.options.run.regrade:
        _confirm_profile(request, path, agreed=asked)
    return concluded(load(path), decisions)


def _carry_out(request: Request, path: Path, *, agreed: bool) -> bool:
    """Returns whether the user has agreed to the plan."""
    plan = plan_run(request)

    def confirm(sessions: int) -> None:
        from fairtrial.runner.commands.plan import describe_plan

        nonlocal agreed
        yes = agreed or plan.spending.yes or not plan.paid_models
        request.watcher.confirm(describe_plan(request, sessions), yes=yes)
        agreed = True

    try:
        carry_out(plan, path, request.watcher, confirm)
    finally:
        request.note_run(path)
    return agreed


def _confirm_profile(request: Request, path: Path, *, agreed: bool) -> None:
    """Runs a factorial design's profile beside the baseline, in fresh sessions."""
    results, options = load(path), request.options
    decisions = replace(options.decisions, gate=None, profile_out=None)
    found = replace(results, decisions=decisions).report().factorial
    # An earlier profile stays in the plan, so that a run which has grown is still complete.
    names = [name for name in results.variants if name not in request.factorial]
    if found and found.profile != found.baseline:
        names += [found.baseline, found.profile]
    if names:
        options = replace(options, run=replace(options.run, out=path))
        stored, confirming = RunFolder(path).manifest, tuple(dict.fromkeys(names))
        _carry_out(Request(options, request.watcher, stored, confirming), path, agreed=agreed)
