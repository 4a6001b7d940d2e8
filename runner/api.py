"""The Python API's entry points. Options are the command line's, with `_` for `-`."""

import logging
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.runner.commands.grade import grading_folder, plan_grading, write_official_reports
from fairtrial.runner.commands.run import plan_run
from fairtrial.runner.config.loading import load_settings
from fairtrial.runner.driver.execution import Plan, carry_out, default_folder
from fairtrial.runner.driver.progress import Progress
from fairtrial.runner.report.results import Results, load

_log = logging.getLogger("fairtrial")


class _Logged:
    def update(self, progress: Progress) -> None:
        """A library draws no progress bar."""

    def say(self, message: str) -> None:
        _log.warning("%s", message)


def run(config: Path | str | None = None, **options: Any) -> Results:
    """Run every task × variant × trial, or resume the run in `out`.

    A run that calls a real model needs `yes=True`. Raises `InputError` for bad options or files,
    and `Incomplete` if the run stops short.
    """
    settings, watcher = load_settings(config, **options), _Logged()
    plan = plan_run(settings, watcher.say)
    path = settings.out or default_folder()
    carry_out(plan, path, nullcontext(watcher), partial(_require_consent, plan))
    return load(path)


def grade(
    predictions: Path | str,
    config: Path | str | None = None,
    *,
    screen: bool = False,
    **options: Any,
) -> Results:
    """Grade a predictions file, or `"gold"`, against the suite that the options name."""
    settings, watcher = load_settings(config, **options), _Logged()
    plan = plan_grading(settings, str(predictions), screen=screen, say=watcher.say)
    path = grading_folder(plan, None)
    carry_out(plan, path, nullcontext(watcher), partial(_require_consent, plan))
    write_official_reports(plan, path, path.resolve().name, path)
    return load(path)


def _require_consent(plan: Plan, sessions: int) -> None:
    if sessions and plan.paid_models and not plan.settings.yes:
        raise InputError(f"{sessions} sessions would call a real model; pass yes=True")
