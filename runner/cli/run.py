from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from fairtrial.runner.cli.consent import ask_to_spend
from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config.options import GROUPS, Settings

if TYPE_CHECKING:
    from fairtrial.runner.driver.execution import Plan


@with_settings(*GROUPS)
def command(settings: Settings) -> None:
    """Run every task × variant × trial, then report on the differences.

    Example: fairtrial run --suite tasks.jsonl --variants baseline,full --model openai/gpt-5
    """
    from fairtrial.runner.commands.run import plan_run
    from fairtrial.runner.driver.execution import default_folder

    plan = plan_run(settings, warn)

    def confirm(sessions: int) -> None:
        if not sessions:
            return
        from fairtrial.runner.commands.plan import describe_plan

        text = describe_plan(list(plan.problems.values()), plan.lineup, settings, sessions)
        if plan.paid_models:
            ask_to_spend(settings, text)
        else:
            warn(text)

    raise typer.Exit(run_and_report(plan, settings.out or default_folder(), confirm))


def run_and_report(plan: "Plan", path: Path, confirm: Callable[[int], None]) -> int:
    """Returns the exit status."""
    from fairtrial.runner.cli.live import LiveView
    from fairtrial.runner.driver.execution import Incomplete, carry_out

    incomplete = None
    try:
        carry_out(plan, path, LiveView(), confirm)
    except Incomplete as error:
        incomplete = error
    except KeyboardInterrupt:
        warn(f"Interrupted. To resume, pass --out {path}")
        return 130

    from fairtrial.runner.commands.report import conclude
    from fairtrial.runner.report.results import load

    results = load(path)
    if incomplete:
        say(results.report().text())
        warn(f"error: {incomplete}")
        return 3
    report = conclude(results, plan.settings)
    say(report.text())
    warn(f"The run is in {path}; its page is report.html there.")
    return report.exit_status
