"""Writing cases, and checking them and their judges."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    SANDBOX,
    SPENDING,
    Agent,
    Category,
    Reason,
    Root,
    finish,
    open_suite,
    option,
)
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher


def draft(
    trace: Annotated[Path, typer.Argument(help="A trace, or an export of many conversations.")],
    name: Annotated[str | None, option("The case's id, or the ids' prefix.", "ID", "--id")] = None,
    category: Category = None,
    case_set: Annotated[
        Literal["error-finding", "quality-estimate"] | None, option("Its set.", None, "--set")
    ] = None,
    failure_mode: Annotated[
        list[str] | None, option("What it probes. Default: all that have checks.", "NAME")
    ] = None,
    person: Annotated[list[str] | None, option("A further name to replace.", "NAME")] = None,
    export_id: Annotated[str | None, option("The export that the trace came in.", "ID")] = None,
    agent_version: Annotated[str | None, option("What produced the trace.", "TEXT")] = None,
    synthetic: Annotated[bool, option("It is not real traffic.", None, "--synthetic")] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Draft a case from each conversation, with placeholders for personal data and keys.

    Example: fairtrial cases draft trace.jsonl --id late-invite --category book --set error-finding
    """
    drafted = fairtrial.cases.draft(
        open_suite(root, agent),
        trace,
        name=name,
        category=category,
        case_set=case_set,
        failure_modes=failure_mode or (),
        people=person or (),
        synthetic=synthetic,
        export_id=export_id,
        agent_version=agent_version,
    )
    for where, why in drafted.details.skipped.items():
        say(f"skipped {where}: {why}")
    placeholders = " ".join(drafted.details.placeholders) or "none"
    warn(f"Placeholders: {placeholders}. Names can be missed: read it.")
    finish(drafted)


def confirm(
    name: Annotated[str, typer.Argument(metavar="ID", help="A draft.")],
    by: Annotated[str, option("Who has checked its expected end state.", "NAME")],
    as_recorded: Annotated[
        bool, option("What the recorded agent did is right.", None, "--as-recorded")
    ] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Confirm a draft's expected end state, which makes it a case.

    Example: fairtrial cases confirm late-invite --by "$USER"
    """
    finish(fairtrial.cases.confirm(open_suite(root, agent), name, by, as_recorded=as_recorded))


def validate(root: Root = EVALS, agent: Agent = None) -> None:
    """Block on secrets, missing fields and a trace in both sets; warn of personal data.

    Example: fairtrial cases validate
    """
    validated = fairtrial.cases.validate(open_suite(root, agent))
    for remark in validated.details:
        say(f"{'block' if remark.blocks else 'warning'} {remark.text}")
    finish(validated)


@with_options(*SANDBOX)
def screen(
    options: Given,
    case: Annotated[list[str] | None, option("Only this case, even if it passed.", "ID")] = None,
    read_by: Annotated[str | None, option("Record that this person read --case.", "NAME")] = None,
    drop: Annotated[str | None, option("Take this case out, with --reason.", "ID")] = None,
    reason: Reason = None,
    restore: Annotated[str | None, option("Undo this case's drop.", "ID")] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Replay each case: the reference passes; doing nothing fails; claiming success fails.

    Example: fairtrial cases screen && fairtrial cases screen --read-by "$USER" --case late-invite
    """

    def show(name: str, result: Any) -> None:
        note = " (doing nothing: not applicable)" if result.nothing_fails is None else ""
        say(f"bad {name}: {result.problem}" if result.problem else f"ok {name}{note}")
        if result.fooled_by:
            say(f"    the claim: {result.fooled_by!r}")

    suite = open_suite(root, agent)
    if bool(drop) != bool(reason and reason.strip()) or (drop and (case or read_by is not None)):
        raise InputError("--drop and --reason go together, without --case or --read-by")
    if restore and (drop or case or read_by is not None):
        raise InputError("--restore goes without --drop, --case or --read-by")
    if restore:
        finish(fairtrial.cases.restore(suite, restore))
    elif drop and reason:
        finish(fairtrial.cases.drop(suite, drop, reason))
    elif read_by is not None:
        finish(fairtrial.cases.mark_read(suite, case or [], read_by))
    else:
        finish(fairtrial.cases.screen(suite, case or (), show, **options))


@with_options("judge_model", "jobs", *SPENDING)
def calibrate(
    options: Given,
    judge: Annotated[str, typer.Argument(help="Its file's name in checks/judge, without .md.")],
    labels: Annotated[
        Path | None, option("Your answers, as CSV or JSON Lines. Default: the review's.", "FILE")
    ] = None,
    run: Annotated[Path | None, option("The run whose sessions they name.", "DIR")] = None,
    min_rate: Annotated[float, option("What both rates must reach.", "RATE", min=0.5, max=1)] = 0.8,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Measure a judge against your labels. Only then can its answers fail a session.

    Example: fairtrial cases calibrate false_report --judge-model openai/NAME
    """
    suite, options = open_suite(root, agent), options | {"watcher": watcher()}
    calibrated = fairtrial.cases.calibrate(suite, judge, labels, run, min_rate, **options)
    result, wrong = calibrated.details
    for example in wrong:
        say(f"missed {example.where}: labelled {'yes' if example.label else 'no'}")
    for name, rate in ("positive", result.true_positive), ("negative", result.true_negative):
        if rate:
            interval = f"[{rate.low:.0%}, {rate.high:.0%}]"
            say(f"true-{name} rate {rate.value:.0%} {interval} of {rate.labels}")
    if result.unanswered:
        say(f"replies that were neither yes nor no, and are left out: {result.unanswered}")
    finish(calibrated)
