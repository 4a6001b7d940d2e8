"""Starting a suite, and finding out which cases it needs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    Agent,
    Category,
    Reason,
    Root,
    conclude,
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
    from fairtrial.runner.authoring.suite.suite import create_suite, suite_path

    suite = create_suite(suite_path(root, agent), example)
    conclude(
        suite, "init", f"wrote {suite.path}; check its categories in suite.toml, then `allocate`"
    )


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
    from fairtrial.runner.authoring.suite import allocation as sizing

    if bool(mark_short) != bool(reason and reason.strip()) or (category and not mark_short):
        raise InputError("--mark-short needs --reason; --reason and --category need --mark-short")
    suite = open_suite(root, agent)
    suite.require_readable()
    plan = sizing.allocate(suite, halfwidth)
    if mark_short and reason:
        plan = sizing.mark_short(suite, plan, mark_short, reason, category)
    cells = sizing.fillings(suite, plan)
    say("\n".join(sizing.reasoning(cells, plan.halfwidth, trials)) + "\n")
    _table(
        ["category", "share", "set", "cases", "target", "state"],
        [
            [c.category, f"{suite.shares[c.category]:.1%}", c.set, f.cases, c.target, f.state]
            for f, c in zip(cells, plan.cells, strict=True)
        ],
    )
    saved = "not saved (--write saves it)"
    if write or mark_short:
        sizing.write_allocation(suite, plan)
        saved = f"saved in {suite.path / sizing.FILE}"
        saved += f"; short cells marked {mark_short}: {reason}" if mark_short else ""
    conclude(suite, "allocate", f"{sum(cell.target for cell in plan.cells)} cases in all, {saved}")


def candidates(
    run: Annotated[Path, typer.Argument(help="An earlier run's folder.")],
    by: Annotated[Literal["uncertainty", "disagreement"], option("The order.")] = "uncertainty",
    category: Category = None,
    limit: Annotated[int, option("How many to list.", "N", min=1)] = 20,
) -> None:
    """List the tasks of a run that are most worth new cases, to fill a scheduled cell.

    Example: fairtrial cases candidates runs/first --by disagreement --category book
    """
    from fairtrial.runner.authoring import candidates as ranking
    from fairtrial.runner.store.folder import RunFolder

    if not (found := ranking.candidates(RunFolder(run), by, category)[:limit]):
        warn(f"no task in {run} shows any {by}")
        return
    _table(
        ["task", by, "pass rates", "a failing trace"],
        [
            [
                c.task,
                f"{c.score:.2f}",
                " ".join(f"{v}={r:.0%}" for v, r in c.pass_rates.items()),
                c.failing_trace,
            ]
            for c in found
        ],
    )
    warn("Next: fairtrial cases draft TRACE")
