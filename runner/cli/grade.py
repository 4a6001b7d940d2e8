from functools import partial
from typing import Annotated

import typer

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.run import run_and_report
from fairtrial.runner.config.options import (
    EnvironmentOptions,
    SandboxOptions,
    SpendingOptions,
    TaskOptions,
)


@with_options(
    TaskOptions,
    EnvironmentOptions,
    SandboxOptions,
    SpendingOptions,
    *("baseline", "method", "test_timeout", "memory", "cpus", "judge_model", "base_url"),
    *("jobs", "ray", "out", "plugin", "retry_excluded", "regrade"),
)
def command(
    options: Given,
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
    # The official harness takes `--instance_ids a b c`.
    if more_ids and "only" not in options:
        raise InputError(f"unexpected argument {more_ids[0]!r}")
    if more_ids:
        options["only"] += more_ids
    run_and_report(partial(fairtrial.grade, predictions, screen=screen, run_id=run_id, **options))
