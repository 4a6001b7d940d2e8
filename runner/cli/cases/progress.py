"""Where the work on a suite stands, and what its owner must decide."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import fairtrial
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    Agent,
    Open,
    Root,
    browse,
    finish,
    open_suite,
    option,
)
from fairtrial.runner.cli.terminal import say

GateName = Literal["allocation", "validation", "screening", "checks", "judges"]


def status(root: Root = EVALS, agent: Agent = None) -> None:
    """Show each gate as met or not, with the next command. Exits 1 while any is not met.

    Example: fairtrial cases status
    """
    suite = open_suite(root, agent)
    found = fairtrial.cases.status(suite)
    for name, gate in found.details.items():
        say(f"{name:<11}{gate.state:<9}{gate.detail}")
        if gate.next_command:
            say(f"{'':<20}next: fairtrial cases {gate.next_command}{suite.option}")
    if uncovered := fairtrial.cases.uncovered_taxonomy(suite):
        say(f"No case yet for: {', '.join(uncovered)}")
    finish(found)


def log(
    text: Annotated[str, typer.Argument(help="One line.")],
    kind: Annotated[Literal["finding", "decision", "question"], option("What it is.")] = "finding",
    detail: Annotated[str | None, option("More about it.", "TEXT")] = None,
    by: Annotated[str | None, option("Who says so.", "NAME")] = None,
    gate: Annotated[GateName | None, option("The gate that it bears on.")] = None,
    confirmed: Annotated[
        bool | None,
        option("Whether the owner said so. Default: inferred.", None, "--confirmed/--inferred"),
    ] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Add a line to the suite's journal.

    Example: fairtrial cases log "Refunds are out of scope" --kind decision --confirmed --by "$USER"
    """
    suite = open_suite(root, agent)
    basis = None if confirmed is None else "confirmed" if confirmed else "inferred"
    entry = fairtrial.cases.log(suite, text, kind, detail=detail, by=by, gate=gate, basis=basis)
    say(f"logged the {kind}" + (f", as {entry.basis}" if entry.basis else ""))


def checkpoint(
    gate: Annotated[GateName, option("The gate that the work has reached.")],
    ask: Annotated[
        list[str] | None, option("What the owner must decide. Each gate has a default.", "QUESTION")
    ] = None,
    summary_file: Annotated[
        Path | None, option("What was done, as plain text; - is standard input.", "FILE")
    ] = None,
    in_browser: Open = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Write a page of what the work has produced and what the owner must decide.

    Example: fairtrial cases checkpoint --gate allocation --ask "Is 10 points precise enough?"
    """
    written = fairtrial.cases.checkpoint(open_suite(root, agent), gate, ask or (), summary_file)
    finish(written)
    if in_browser:
        browse(written.details.resolve().as_uri())


def activity(in_browser: Open = False, root: Root = EVALS, agent: Agent = None) -> None:
    """Write the gates, cases and journal to a page that reloads itself.

    Example: fairtrial cases activity --open
    """
    page = fairtrial.cases.activity(open_suite(root, agent))
    say(f"wrote {page}")
    if in_browser:
        browse(page.resolve().as_uri())


def skill(
    folder: Annotated[Path, typer.Argument(help="Where your assistant looks for skills.")],
) -> None:
    """Write a skill with which a coding assistant leads a suite's owner through the gates.

    Example: fairtrial cases skill .claude/skills
    """
    say(f"wrote {fairtrial.cases.skill(folder)}")
