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
    trace: Annotated[Path, typer.Argument(help="One recorded trace, which you have reviewed.")],
    name: Annotated[str | None, option("The case's id.", "ID", "--id")] = None,
    category: Category = None,
    case_set: Annotated[
        Literal["error-finding", "quality-estimate"] | None, option("Its set.", None, "--set")
    ] = None,
    person: Annotated[list[str] | None, option("A further name to replace.", "NAME")] = None,
    export_id: Annotated[str | None, option("The export that the trace came in.", "ID")] = None,
    agent_version: Annotated[str | None, option("What produced the trace.", "TEXT")] = None,
    synthetic: Annotated[bool, option("It is not real traffic.", None, "--synthetic")] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Draft a case from a trace, with placeholders for names, e-mail addresses and keys.

    Example: fairtrial cases draft trace.jsonl --id late-invite --category book --set error-finding
    """
    drafted = fairtrial.cases.draft(
        open_suite(root, agent),
        trace,
        name=name,
        category=category,
        case_set=case_set,
        people=person or (),
        synthetic=synthetic,
        export_id=export_id,
        agent_version=agent_version,
    )
    placeholders = " ".join(drafted.details.placeholders) or "none"
    warn(f"Placeholders: {placeholders}. Names can be missed: read it.")
    finish(drafted)


def confirm(
    name: Annotated[str, typer.Argument(metavar="ID", help="A draft.")],
    by: Annotated[str, option("Who has checked its expected end state.", "NAME")],
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Confirm a draft's expected end state, which makes it a case.

    Example: fairtrial cases confirm late-invite --by "$USER"
    """
    finish(fairtrial.cases.confirm(open_suite(root, agent), name, by))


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
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Replay each case: the reference passes; doing nothing fails; claiming success fails.

    Example: fairtrial cases screen && fairtrial cases screen --read-by "$USER" --case late-invite
    """

    def show(name: str, result: Any) -> None:
        note = "" if result.nothing_fails else " (doing nothing: not applicable)"
        say(f"bad {name}: {result.problem}" if result.problem else f"ok {name}{note}")

    suite = open_suite(root, agent)
    if bool(drop) != bool(reason and reason.strip()) or (drop and (case or read_by is not None)):
        raise InputError("--drop and --reason go together, without --case or --read-by")
    if drop and reason:
        finish(fairtrial.cases.drop(suite, drop, reason))
    elif read_by is not None:
        finish(fairtrial.cases.mark_read(suite, case or [], read_by))
    else:
        finish(fairtrial.cases.screen(suite, case or (), show, **options))


@with_options("judge_model", "jobs", *SPENDING)
def calibrate(
    options: Given,
    judge: Annotated[str, typer.Argument(help="Its file's name in checks/judge, without .md.")],
    labels: Annotated[Path, option("Your own answers: CSV or JSON Lines.", "FILE")],
    run: Annotated[Path | None, option("The run whose sessions they name.", "DIR")] = None,
    min_rate: Annotated[float, option("What both rates must reach.", "RATE", min=0.5, max=1)] = 0.8,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Measure a judge against your labels. Only then can its answers fail a session.

    Example: fairtrial cases calibrate false_report --labels labels.csv --judge-model openai/NAME
    """
    suite, options = open_suite(root, agent), options | {"watcher": watcher()}
    calibrated = fairtrial.cases.calibrate(suite, judge, labels, run, min_rate, **options)
    result, wrong = calibrated.details
    for example in wrong:
        say(f"missed {example.where}: labelled {'yes' if example.label else 'no'}")
    for name, rate in ("positive", result.true_positive), ("negative", result.true_negative):
        say(f"true-{name} rate {rate.value:.0%} [{rate.low:.0%}, {rate.high:.0%}] of {rate.labels}")
    finish(calibrated)
