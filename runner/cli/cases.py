"""`fairtrial cases ...`."""

import dataclasses
import shlex
from collections import Counter
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fairtrial.runner.cli.consent import ask_to_spend
from fairtrial.runner.cli.options import with_settings
from fairtrial.runner.cli.terminal import say, warn
from fairtrial.runner.settings import Settings
from fairtrial.suites.errors import InputError

if TYPE_CHECKING:
    from fairtrial.suites.cases.suite import Suite

command = typer.Typer(
    no_args_is_help=True,
    help="Build your own suite: size it, write and screen cases, calibrate judges, mine tasks."
    "\n\nExample: fairtrial cases init --example && fairtrial cases status",
)


def _option(help: str, metavar: str | None = None, *names: str, **rest: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **rest)


EVALS = Path("evals")
SANDBOX = ("jobs", "sandbox", "build_network", "cache_dir", "test_timeout", "memory", "cpus")
SPENDING = ("base_url", "max_cost", "requests_per_minute", "yes")

Root = Annotated[Path, _option("The suite's folder.", "DIR", "--cases")]
Agent = Annotated[str | None, _option("Use the suite in agents/NAME below it.", "NAME", "--agent")]
Category = Annotated[str | None, _option("One of the suite's categories.", "NAME")]
Reason = Annotated[str | None, _option("Why.", "TEXT")]
Open = Annotated[bool, _option("Show the page in a browser.", None, "--open")]
GateName = Literal["allocation", "validation", "screening", "checks", "judges"]


def _suite(root: Path, agent: str | None) -> "Suite":
    from fairtrial.suites.cases.suite import Suite, suite_path

    return Suite(suite_path(root, agent))


def _done(suite: "Suite", name: str, outcome: str, *, failed: bool = False) -> None:
    """How a command ends: one line for the reader, and the same for the journal."""
    from fairtrial.runner.cases.pages import refresh_activity
    from fairtrial.suites.cases import journal

    say(outcome)
    journal.log(suite, "command", f"{name}: {outcome}")
    refresh_activity(suite)
    if failed:
        raise typer.Exit(1)


def _table(header: list[str], rows: list[list[object]]) -> None:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def _show(page: Path, in_browser: bool) -> None:
    import webbrowser

    if in_browser and not webbrowser.open(page.resolve().as_uri()):
        warn(f"no browser could be started; open {page} yourself")


@command.command()
def init(
    example: Annotated[
        bool, _option("A complete calendar-booking suite.", None, "--example")
    ] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Start a suite, with templates for a case, a code check and a judge.

    Example: fairtrial cases init --agent support-bot
    """
    from fairtrial.suites.cases.suite import create_suite, suite_path

    suite = create_suite(suite_path(root, agent), example)
    _done(suite, "init", f"wrote {suite.path}; check its categories in suite.toml, then `allocate`")


@command.command()
def allocate(
    halfwidth: Annotated[
        float | None,
        _option("Of the pass rate's interval. Default: as saved, or 0.05.", "FRACTION"),
    ] = None,
    write: Annotated[bool, _option("Save allocation.yaml.", None, "--write")] = False,
    mark_short: Annotated[
        Literal["scheduled", "out_of_scope"] | None, _option("Mark unfilled cells, and save.")
    ] = None,
    reason: Reason = None,
    category: Category = None,
    trials: Annotated[int, _option("For the detectable effect.", "N", min=1, max=1000)] = 3,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Size the suite's two sets, and show what a suite of that size could detect.

    Example: fairtrial cases allocate --halfwidth 0.1 --write
    """
    from fairtrial.suites.cases import allocation as sizing

    if bool(mark_short) != bool(reason and reason.strip()) or (category and not mark_short):
        raise InputError("--mark-short needs --reason; --reason and --category need --mark-short")
    suite = _suite(root, agent)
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
    _done(suite, "allocate", f"{sum(cell.target for cell in plan.cells)} cases in all, {saved}")


@command.command()
def candidates(
    run: Annotated[Path, typer.Argument(help="An earlier run's folder.")],
    by: Annotated[Literal["uncertainty", "disagreement"], _option("The order.")] = "uncertainty",
    category: Category = None,
    limit: Annotated[int, _option("How many to list.", "N", min=1)] = 20,
) -> None:
    """List the tasks of a run that are most worth new cases, to fill a scheduled cell.

    Example: fairtrial cases candidates runs/first --by disagreement --category book
    """
    from fairtrial.runner.cases import candidates as ranking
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


@command.command()
def draft(
    trace: Annotated[Path, typer.Argument(help="One recorded trace, which you have reviewed.")],
    name: Annotated[str | None, _option("The case's id.", "ID", "--id")] = None,
    category: Category = None,
    case_set: Annotated[
        Literal["error-finding", "quality-estimate"] | None, _option("Its set.", None, "--set")
    ] = None,
    person: Annotated[list[str] | None, _option("A further name to replace.", "NAME")] = None,
    export_id: Annotated[str | None, _option("The export that the trace came in.", "ID")] = None,
    agent_version: Annotated[str | None, _option("What produced the trace.", "TEXT")] = None,
    synthetic: Annotated[bool, _option("It is not real traffic.", None, "--synthetic")] = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Draft a case from a trace, with placeholders for names, e-mail addresses and keys.

    Example: fairtrial cases draft trace.jsonl --id late-invite --category book --set error-finding
    """
    from fairtrial.runner.cases.recorded import from_a_run, one_trace
    from fairtrial.suites.cases import drafts

    suite = _suite(root, agent)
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
    _done(
        suite, "draft", f"wrote {made.file}; fill it in, then `confirm {made.file.stem} --by NAME`"
    )


@command.command()
def confirm(
    name: Annotated[str, typer.Argument(metavar="ID", help="A draft.")],
    by: Annotated[str, _option("Who has checked its expected end state.", "NAME")],
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Confirm a draft's expected end state, which makes it a case.

    Example: fairtrial cases confirm late-invite --by "$USER"
    """
    from fairtrial.suites.cases import drafts

    suite = _suite(root, agent)
    _done(suite, "confirm", f"{by} confirmed {drafts.confirm(suite, name, by)}")


@command.command()
def validate(root: Root = EVALS, agent: Agent = None) -> None:
    """Block on secrets, missing fields and a trace in both sets; warn of personal data.

    Example: fairtrial cases validate
    """
    from fairtrial.suites.cases import validation

    suite = _suite(root, agent)
    remarks = validation.validate(suite)
    for remark in remarks:
        say(f"{'block' if remark.blocks else 'warning'} {remark.text}")
    blocks = sum(remark.blocks for remark in remarks)
    counts = f"cases: {len(suite.case_files)}, blocks: {blocks}, warnings: {len(remarks) - blocks}"
    _done(suite, "validate", counts, failed=bool(blocks))


@command.command()
@with_settings(*SANDBOX)
def screen(
    settings: Settings,
    case: Annotated[list[str] | None, _option("Only this case, even if it passed.", "ID")] = None,
    read_by: Annotated[str | None, _option("Record that this person read --case.", "NAME")] = None,
    drop: Annotated[str | None, _option("Take this case out, with --reason.", "ID")] = None,
    reason: Reason = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Replay each case: the reference passes; doing nothing fails; claiming success fails.

    Example: fairtrial cases screen && fairtrial cases screen --read-by "$USER" --case late-invite
    """
    from fairtrial.suites.cases import review
    from fairtrial.suites.cases.gates import drop_rate

    suite = _suite(root, agent)
    if bool(drop) != bool(reason and reason.strip()) or (drop and (case or read_by is not None)):
        raise InputError("--drop and --reason go together, without --case or --read-by")
    if drop and reason:
        review.drop(suite, drop, reason)
        return _done(suite, "screen", f"dropped {drop}: {reason}; {drop_rate(suite)}")
    if read_by is not None:
        review.record_reading(suite, case or [], read_by)
        return _done(suite, "screen", f"{read_by} read {', '.join(case or [])}")

    from fairtrial.runner.cases import screening

    todo = [suite.case(name) for name in dict.fromkeys(case)] if case else review.unscreened(suite)
    bad = 0
    for screened, result in screening.screen(suite, todo, settings):
        bad += bool(result.problem)
        note = "" if result.nothing_fails else " (doing nothing: not applicable)"
        say(f"bad {screened.id}: {result.problem}" if result.problem else f"ok {screened.id}{note}")
    counts = f"{len(todo) - bad} ok, {bad} bad, {len(suite.kept) - len(todo)} not replayed"
    return _done(suite, "screen", f"{counts}; {drop_rate(suite)}", failed=bool(bad))


@command.command()
@with_settings("judge_model", "jobs", *SPENDING)
def calibrate(
    settings: Settings,
    judge: Annotated[str, typer.Argument(help="Its file's name in checks/judge, without .md.")],
    labels: Annotated[Path, _option("Your own answers: CSV or JSON Lines.", "FILE")],
    run: Annotated[Path | None, _option("The run whose sessions they name.", "DIR")] = None,
    min_rate: Annotated[
        float, _option("What both rates must reach.", "RATE", min=0.5, max=1)
    ] = 0.8,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Measure a judge against your labels. Only then can its answers fail a session.

    Example: fairtrial cases calibrate false_report --labels labels.csv --judge-model openai/NAME
    """
    from fairtrial.runner.cases import calibration

    suite = _suite(root, agent)
    ask = partial(ask_to_spend, settings)
    result, wrong = calibration.calibrate(suite, judge, labels, settings, ask, run, min_rate)
    for example in wrong:
        say(f"missed {example.where}: labelled {'yes' if example.label else 'no'}")
    for name, rate in ("positive", result.true_positive), ("negative", result.true_negative):
        say(f"true-{name} rate {rate.value:.0%} [{rate.low:.0%}, {rate.high:.0%}] of {rate.labels}")
    outcome = f"does not count: {result.shortfall}" if result.shortfall else "now counts"
    _done(
        suite, "calibrate", f"{judge} with {result.model} {outcome}", failed=bool(result.shortfall)
    )


@command.command()
def status(root: Root = EVALS, agent: Agent = None) -> None:
    """Show each gate as met or not, with the next command. Exits 1 while any is not met.

    Example: fairtrial cases status
    """
    from fairtrial.suites.cases.gates import gates, uncovered_taxonomy

    suite = _suite(root, agent)
    found = gates(suite)
    for name, gate in found.items():
        say(f"{name:<11}{gate.state:<9}{gate.detail}")
        if gate.next_command:
            say(f"{'':<20}next: fairtrial cases {gate.next_command}{suite.option}")
    if uncovered := uncovered_taxonomy(suite):
        say(f"No case yet for: {', '.join(uncovered)}")
    unmet = [name for name, gate in found.items() if gate.state == "not met"]
    run = f"fairtrial run --cases {shlex.quote(str(suite.path))}"
    outcome = f"not met: {', '.join(unmet)}" if unmet else f"all met; next: {run}"
    _done(suite, "status", outcome, failed=bool(unmet))


@command.command()
def log(
    text: Annotated[str, typer.Argument(help="One line.")],
    kind: Annotated[Literal["finding", "decision", "question"], _option("What it is.")] = "finding",
    detail: Annotated[str | None, _option("More about it.", "TEXT")] = None,
    by: Annotated[str | None, _option("Who says so.", "NAME")] = None,
    gate: Annotated[GateName | None, _option("The gate that it bears on.")] = None,
    confirmed: Annotated[
        bool | None,
        _option("Whether the owner said so. Default: inferred.", None, "--confirmed/--inferred"),
    ] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Add a line to the suite's journal.

    Example: fairtrial cases log "Refunds are out of scope" --kind decision --confirmed --by "$USER"
    """
    from fairtrial.runner.cases.pages import refresh_activity
    from fairtrial.suites.cases import journal

    suite = _suite(root, agent)
    basis = None if confirmed is None else "confirmed" if confirmed else "inferred"
    entry = journal.log(suite, kind, text, detail=detail, by=by, gate=gate, basis=basis)
    say(f"logged the {kind}" + (f", as {entry.basis}" if entry.basis else ""))
    refresh_activity(suite)


@command.command()
def checkpoint(
    gate: Annotated[GateName, _option("The gate that the work has reached.")],
    ask: Annotated[list[str], _option("What the owner must decide; repeatable.", "QUESTION")],
    summary_file: Annotated[Path | None, _option("What was done, as plain text.", "FILE")] = None,
    in_browser: Open = False,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Write a page of what the work has produced and what the owner must decide.

    Example: fairtrial cases checkpoint --gate allocation --ask "Is 10 points precise enough?"
    """
    from fairtrial.runner.cases.pages import write_checkpoint
    from fairtrial.suites.records import read_text

    suite = _suite(root, agent)
    summary = "\n".join(read_text(summary_file).strip().splitlines()) if summary_file else ""
    page = write_checkpoint(suite, gate, ask, summary)
    _done(suite, "checkpoint", f"wrote {page}")
    _show(page, in_browser)


@command.command()
def activity(in_browser: Open = False, root: Root = EVALS, agent: Agent = None) -> None:
    """Write the gates, cases and journal to a page that reloads itself.

    Example: fairtrial cases activity --open
    """
    from fairtrial.runner.cases.pages import write_activity

    page = write_activity(_suite(root, agent))
    say(f"wrote {page}")
    _show(page, in_browser)


@command.command()
def capture(
    name: Annotated[str, typer.Argument(help="The task's name.")],
    check: Annotated[str, _option("The held-out command; exit 0 passes.", "CMD")],
    task: Annotated[str | None, _option("The statement.", "TEXT")] = None,
    from_session: Annotated[Path | None, _option("Take the statement from here.", "TRACE")] = None,
    exclude: Annotated[list[str] | None, _option("Leave these paths out.", "GLOB")] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Turn a real failure into a JSON task, from the files at this repository's HEAD.

    Example: fairtrial cases capture leap-year --task "Fix 29 February" --check "pytest -q"
    """
    from fairtrial.suites.cases import capture as capturing
    from fairtrial.suites.cases.load import is_case_suite
    from fairtrial.suites.cases.suite import suite_path

    if (task is None) == (from_session is None):
        raise InputError("give the statement by either --task or --from-session")
    if from_session:
        from fairtrial.runner.cases.recorded import one_trace
        from fairtrial.suites.cases.drafts import user_messages

        task = user_messages(one_trace(from_session), from_session)[0]
    folder = suite_path(root, agent)
    made = capturing.capture(
        name, task or "", check, source=Path(), out=folder, exclude=exclude or ()
    )
    for path, why in made.left_out.items():
        say(f"left out {path}: {why}")
    if made.uncommitted_changes:
        warn("Changes that are not committed were not captured.")
    warn(f"Next: fairtrial selftest --cases {shlex.quote(str(made.file))}")
    outcome = f"wrote {made.file}, with {made.files} files"
    if is_case_suite(folder):
        _done(_suite(root, agent), "capture", outcome)
    else:
        say(outcome)


@command.command()
@with_settings("install", "test_cmd", "image", "recipes", "as_of", *SANDBOX, *SPENDING)
def mine(
    settings: Settings,
    repo: Annotated[Path, typer.Argument(help="A clone of the repository.")],
    since: Annotated[datetime, _option("The first day: 2025-01-31.", "DATE", formats=["%Y-%m-%d"])],
    out: Annotated[Path, _option("The .jsonl file; an existing one is added to.", "FILE")],
    name: Annotated[
        str | None, _option("Default: as in its origin's address.", "OWNER/NAME")
    ] = None,
    limit: Annotated[int | None, _option("Stop once the file has this many.", "N", min=1)] = None,
    model: Annotated[str | None, _option("Rewrites the statements, at a cost.", "NAME")] = None,
) -> None:
    """Make SWE-bench-format instances from commits that change both code and tests.

    With --model, each statement is rewritten to give the symptom alone.

    Example: fairtrial cases mine . --since 2025-01-31 --install "pip install -e . pytest"
    --test-cmd "pytest {tests}" --out mined.jsonl
    """
    from fairtrial.runner.cases import mining

    # Not the configuration's model, which is there for `run` and would be paid for unasked.
    settings = dataclasses.replace(settings, model=model)
    counts: Counter[str] = Counter()
    for result in mining.mine(
        repo, since, out, settings, partial(ask_to_spend, settings), name, limit
    ):
        if isinstance(result, mining.Mined):
            counts["kept"] += 1
            key = result.problem.key
            lists = f"{len(key.fail_to_pass)} FAIL_TO_PASS, {len(key.pass_to_pass)} PASS_TO_PASS"
            say(f"kept {result.problem.task.id}: {lists}")
        else:
            counts[f"dropped ({result.reason.partition(':')[0]})"] += 1
            say(f"dropped {result.id}: {' '.join(result.reason.split())}")
    say(", ".join(f"{n} {what}" for what, n in counts.most_common()) or "no new commit to try")
    if not out.exists():
        raise typer.Exit(1)
    given = {"--suite": out, "--repo-url": repo.resolve(), "--install": settings.install}
    given |= {
        "--test-cmd": settings.test_cmd,
        "--recipes": settings.recipes,
        "--image": settings.image,
    }
    words = [word for flag, value in given.items() if value for word in (flag, str(value))]
    warn(f"Next: fairtrial selftest {shlex.join(words)}")
