from datetime import datetime
from typing import Annotated

import typer

from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.config.options import TASKS, Settings


@with_settings(TASKS, "repo_url", "cache_dir")
def command(
    settings: Settings,
    text_only: Annotated[bool, typer.Option("--text-only", help="Skip the repositories.")] = False,
    cutoff: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="Flag tasks from before this day: 2025-01-31.",
        ),
    ] = None,
) -> None:
    """Look for tasks that give their answer away. Calls no model and needs no container.

    Exits 1 if it finds a leak, and otherwise 3 if something could not be checked.

    Example: fairtrial audit --suite tasks.jsonl --cutoff 2025-01-31
    """
    from fairtrial.runner.commands.selection import select_problems
    from fairtrial.runner.config.loading import cache_dir
    from fairtrial.suites.audit.findings import audit

    problems = select_problems(settings)
    mirrors = None
    if not text_only:
        from fairtrial.suites.mirrors import Mirrors

        mirrors = Mirrors(cache_dir(settings), settings.repo_url)
    leaking, unchecked = set(), set()
    for finding in audit(problems, mirrors, cutoff.date() if cutoff else None):
        problem = " ".join(finding.problem.split())
        if finding.is_leak:
            leaking.add(finding.task)
            say(f"leak {finding.task}: {problem}")
        else:
            unchecked.add(finding.task)
            warn(f"unchecked {finding.task}: {problem}")
    warn(f"{len(problems)} audited, {len(leaking)} flagged, {len(unchecked)} not fully checked")
    raise typer.Exit(1 if leaking else 3 if unchecked else 0)
