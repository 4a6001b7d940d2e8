from pathlib import Path
from typing import Annotated

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.consent import ask_to_spend
from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.run import run_and_report
from fairtrial.runner.cli.terminal import warn
from fairtrial.runner.config import options as groups
from fairtrial.runner.config.options import Settings


@with_settings(
    groups.TASKS,
    groups.ENVIRONMENT,
    *("baseline", "test_timeout", "memory", "cpus", "max_disk", "jobs", "sandbox", "ray", "out"),
    *("cache_dir", "yes", "retry_excluded", "regrade", "method"),
    *("judge_model", "base_url", "max_cost", "requests_per_minute"),
)
def command(
    settings: Settings,
    predictions: Annotated[
        str,
        typer.Option(
            "--predictions", "--predictions_path", metavar="FILE|gold", help="The patches."
        ),
    ],
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    screen: Annotated[
        bool, typer.Option("--screen", help="Screen every task, and ledger the bad ones.")
    ] = False,
    run_id: Annotated[
        str | None,
        typer.Option("--run-id", "--run_id", help="Also write SYSTEM.RUN_ID.json in this folder."),
    ] = None,
) -> None:
    """Grade finished patches, and write the official harness's report.

    Example: fairtrial grade --suite tasks.jsonl --predictions predictions.jsonl
    """
    import dataclasses

    from fairtrial.runner.commands.grade import grading_folder, plan_grading, write_official_reports

    # The official harness takes `--instance_ids a b c`.
    if more_ids and not settings.only:
        raise InputError(f"unexpected argument {more_ids[0]!r}")
    settings = dataclasses.replace(settings, only=(*settings.only, *(more_ids or ())))
    plan = plan_grading(settings, predictions, screen=screen, say=warn)
    path = grading_folder(plan, run_id)

    def confirm(sessions: int) -> None:
        if sessions and plan.judge_calls:
            from fairtrial.runner.authoring.spending import describe_calls

            calls = plan.judge_calls.items()
            plans = (describe_calls(times, *call, settings) for call, times in calls)
            ask_to_spend(settings, "\n".join(plans))

    status = run_and_report(plan, path, confirm)
    if status != 130:
        files = write_official_reports(plan, path, run_id or path.resolve().name, path)
        if run_id:
            files = write_official_reports(plan, path, run_id, Path())
        warn(f"Official report: {', '.join(map(str, files))}")
    raise typer.Exit(status)
