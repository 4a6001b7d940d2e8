from collections.abc import Callable
from functools import partial
from typing import NoReturn

import typer

import fairtrial
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher
from fairtrial.runner.config.options import GROUPS


@with_options(*GROUPS.values())
def command(options: Given) -> None:
    """Run every task × variant × trial, then report on the differences.

    Example: fairtrial run --suite tasks.jsonl --variants baseline,full --model openai/gpt-6.2-sol
    """
    run_and_report(partial(fairtrial.run, **options))


def run_and_report(carry_out: Callable[..., "fairtrial.Results"]) -> NoReturn:
    try:
        with watcher() as live:
            results = carry_out(watcher=live)
    except fairtrial.Incomplete as error:
        say(fairtrial.load(error.path).report().text())
        raise
    report = results.report()
    say(report.text())
    warn(f"The run is in {results.sources[0].path}; its page is report.html there.")
    raise typer.Exit(report.exit_status)
