"""Starting a suite, and finding out which cases it needs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import fairtrial
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    Agent,
    Category,
    Reason,
    Root,
    finish,
    open_suite,
    option,
)
from fairtrial.runner.cli.terminal import say, warn


def _table(header: list[str], rows: list[list[object]]) -> None:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def init(
    example: Annotated[
        bool, option("A complete calendar-booking suite.", None, "--example")
    ] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Start a suite, with templates for a case, a code check and a judge.

    Example: fairtrial cases init --agent support-bot
    """
    finish(fairtrial.cases.init(fairtrial.cases.suite_path(root, agent), example=example))


def allocate(
    halfwidth: Annotated[
        float | None,
        option("Of the pass rate's interval. Default: as saved, or 0.05.", "FRACTION"),
    ] = None,
    write: Annotated[bool, option("Save allocation.yaml.", None, "--write")] = False,
    mark_short: Annotated[
        Literal["scheduled", "out_of_scope"] | None, option("Mark unfilled cells, and save.")
    ] = None,
    reason: Reason = None,
    category: Category = None,
    trials: Annotated[int, option("For the detectable effect.", "N", min=1, max=1000)] = 3,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Size the suite's two sets, and show what a suite of that size could detect.

    Example: fairtrial cases allocate --halfwidth 0.1 --write
    """
    suite = open_suite(root, agent)
    sized = fairtrial.cases.allocate(
        suite, halfwidth, write=write, mark_short=mark_short, reason=reason, category=category
    )
    say("\n".join(sized.details.reasoning(trials)) + "\n")
    rows: list[list[object]] = []
    for each in sized.details.cells:
        cell, share = each.cell, f"{suite.shares[each.cell.category]:.1%}"
        rows.append([cell.category, share, cell.set, each.cases, cell.target, each.state])
    _table(["category", "share", "set", "cases", "target", "state"], rows)
    finish(sized)


def candidates(
    run: Annotated[
        Path | None, typer.Argument(help="An earlier run's folder. Default: the suite's latest.")
    ] = None,
    by: Annotated[Literal["uncertainty", "disagreement"], option("The order.")] = "uncertainty",
    category: Category = None,
    limit: Annotated[int, option("How many to list.", "N", min=1)] = 20,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """List the tasks of a run that are most worth new cases, to fill a scheduled cell.

    Example: fairtrial cases candidates runs/first --by disagreement --category book
    """
    rows: list[list[object]] = []
    suite = open_suite(root, agent) if agent or root != EVALS or not run else None
    for each in fairtrial.cases.candidates(run, by, category, suite)[:limit]:
        rates = " ".join(f"{variant}={rate:.0%}" for variant, rate in each.pass_rates.items())
        rows.append([each.task, f"{each.score:.2f}", rates, each.failing_trace])
    if rows:
        _table(["task", by, "pass rates", "a failing trace"], rows)
    warn(
        "Next: fairtrial cases draft TRACE"
        if rows
        else f"no task in {run or 'the run'} shows any {by}"
    )
