"""Writing cases, and checking them and their judges."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    SANDBOX,
    SPENDING,
    Agent,
    Category,
    Reason,
    Root,
    conclude,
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
    from fairtrial.runner.authoring.recorded import from_a_run, one_trace
    from fairtrial.runner.authoring.suite import drafts

    suite = open_suite(root, agent)
    provenance = {"export_id": export_id, "agent_version": agent_version}
    made = drafts.draft(
        suite,
        one_trace(trace),
        str(trace),
        name=name,
        category=category,
        case_set=case_set,
        provenance=provenance | {"synthetic": synthetic or from_a_run(trace)},
        people=person or (),
    )
    warn(f"Placeholders: {' '.join(made.placeholders) or 'none'}. Names can be missed: read it.")
    conclude(
        suite, "draft", f"wrote {made.file}; fill it in, then `confirm {made.file.stem} --by NAME`"
    )


def confirm(
    name: Annotated[str, typer.Argument(metavar="ID", help="A draft.")],
    by: Annotated[str, option("Who has checked its expected end state.", "NAME")],
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Confirm a draft's expected end state, which makes it a case.

    Example: fairtrial cases confirm late-invite --by "$USER"
    """
    from fairtrial.runner.authoring.suite import drafts

    suite = open_suite(root, agent)
    conclude(suite, "confirm", f"{by} confirmed {drafts.confirm(suite, name, by)}")


def validate(root: Root = EVALS, agent: Agent = None) -> None:
    """Block on secrets, missing fields and a trace in both sets; warn of personal data.

    Example: fairtrial cases validate
    """
    from fairtrial.runner.authoring.suite import validation

    suite = open_suite(root, agent)
    remarks = validation.validate(suite)
    for remark in remarks:
        say(f"{'block' if remark.blocks else 'warning'} {remark.text}")
    blocks = sum(remark.blocks for remark in remarks)
    counts = f"cases: {len(suite.case_files)}, blocks: {blocks}, warnings: {len(remarks) - blocks}"
    conclude(suite, "validate", counts, failed=bool(blocks))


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
    from fairtrial.runner.authoring.suite import review
    from fairtrial.runner.authoring.suite.gates import drop_rate

    suite = open_suite(root, agent)
    if bool(drop) != bool(reason and reason.strip()) or (drop and (case or read_by is not None)):
        raise InputError("--drop and --reason go together, without --case or --read-by")
    if drop and reason:
        review.drop(suite, drop, reason)
        return conclude(suite, "screen", f"dropped {drop}: {reason}; {drop_rate(suite)}")
    if read_by is not None:
        review.record_reading(suite, case or [], read_by)
        return conclude(suite, "screen", f"{read_by} read {', '.join(case or [])}")

    from fairtrial.runner.authoring import screening
    from fairtrial.runner.commands.request import Request

    todo = [suite.case(name) for name in dict.fromkeys(case)] if case else review.unscreened(suite)
    bad = 0
    for screened, result in screening.screen(suite, todo, Request.of(**options)):
        bad += bool(result.problem)
        note = "" if result.nothing_fails else " (doing nothing: not applicable)"
        say(f"bad {screened.id}: {result.problem}" if result.problem else f"ok {screened.id}{note}")
    counts = f"{len(todo) - bad} ok, {bad} bad, {len(suite.kept) - len(todo)} not replayed"
    return conclude(suite, "screen", f"{counts}; {drop_rate(suite)}", failed=bool(bad))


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
    from fairtrial.runner.authoring import calibration
    from fairtrial.runner.commands.request import Request

    suite = open_suite(root, agent)
    request = Request.of(watcher=watcher(), **options)
    result, wrong = calibration.calibrate(suite, judge, labels, request, run, min_rate)
    for example in wrong:
        say(f"missed {example.where}: labelled {'yes' if example.label else 'no'}")
    for name, rate in ("positive", result.true_positive), ("negative", result.true_negative):
        say(f"true-{name} rate {rate.value:.0%} [{rate.low:.0%}, {rate.high:.0%}] of {rate.labels}")
    outcome = f"does not count: {result.shortfall}" if result.shortfall else "now counts"
    conclude(
        suite, "calibrate", f"{judge} with {result.model} {outcome}", failed=bool(result.shortfall)
    )
