"""`fairtrial.cases`: the `fairtrial cases` commands as functions, which keep the same journal."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.readers import read_text
from fairtrial.runner.authoring import allocation, drafts, journal, validation
from fairtrial.runner.authoring.calibration import calibrate as calibrate
from fairtrial.runner.authoring.candidates import candidates as candidates
from fairtrial.runner.authoring.capture import Captured, write_task
from fairtrial.runner.authoring.case import Drop, SetName, now
from fairtrial.runner.authoring.gates import GateName, GateStatus, drop_rate, gates
from fairtrial.runner.authoring.gates import uncovered_taxonomy as uncovered_taxonomy
from fairtrial.runner.authoring.mining import Mined as Mined
from fairtrial.runner.authoring.mining import mine as mine
from fairtrial.runner.authoring.pages import (
    Conclusion,
    conclude,
    refresh_activity,
    write_checkpoint,
)
from fairtrial.runner.authoring.pages import activity as activity
from fairtrial.runner.authoring.recorded import from_a_run, one_trace
from fairtrial.runner.authoring.review.commands import read_sheet as read_sheet
from fairtrial.runner.authoring.review.commands import review as review
from fairtrial.runner.authoring.review.commands import write_sheet as write_sheet
from fairtrial.runner.authoring.screening import screen as screen
from fairtrial.runner.authoring.storage import write_text
from fairtrial.runner.authoring.suite import DEFINITION, create_suite
from fairtrial.runner.authoring.suite import Suite as Suite
from fairtrial.runner.authoring.suite import suite_path as suite_path
from fairtrial.text import count


def init(folder: Path | str = "evals", *, example: bool = False) -> Conclusion[Suite]:
    suite = create_suite(Path(folder), example)
    summary = f"wrote {folder}; check its categories in suite.toml, then `allocate`"
    return conclude(suite, "init", summary, suite)


def allocate(
    suite: Suite,
    halfwidth: float | None = None,
    *,
    write: bool = False,
    mark_short: allocation.MarkKind | None = None,
    reason: str | None = None,
    category: str | None = None,
) -> Conclusion[allocation.Sizing]:
    if bool(mark_short) != bool(reason and reason.strip()) or (category and not mark_short):
        raise InputError("--mark-short needs --reason; --reason and --category need --mark-short")
    suite.require_readable()
    plan, saved = allocation.allocate(suite, halfwidth), "not saved (--write saves it)"
    if mark_short and reason:
        plan = allocation.mark_short(suite, plan, mark_short, reason, category)
    if write or mark_short:
        allocation.write_allocation(suite, plan)
        saved = f"saved in {suite.path / allocation.FILE}"
        saved += f"; short cells marked {mark_short}: {reason}" if mark_short else ""
    summary = f"{sum(cell.target for cell in plan.cells)} cases in all, {saved}"
    sizing = allocation.Sizing(plan.halfwidth, allocation.fillings(suite, plan))
    return conclude(suite, "allocate", summary, sizing)


def draft(
    suite: Suite,
    trace: Path | str,
    *,
    name: str | None = None,
    category: str | None = None,
    case_set: SetName | None = None,
    failure_modes: Sequence[str] = (),
    people: Sequence[str] = (),
    synthetic: bool = False,
    **provenance: str | None,
) -> Conclusion[drafts.Drafted]:
    """Drafts a case from each conversation in `trace`.

    `people` are further names to replace. `provenance` takes export_id and agent_version.
    """
    origin = {"synthetic": synthetic or from_a_run(Path(trace)), **provenance}
    options = drafts.DraftOptions(name, category, case_set, failure_modes, people, origin)
    made = drafts.write_drafts(Suite(suite.path), Path(trace), options)
    if len(made.files) == 1 and not made.skipped:
        summary = f"wrote {made.file}; fill it in, then `confirm {made.file.stem} --by NAME`"
    else:
        written = f"{count(len(made.files), 'draft')} in {suite.path / 'drafts'}"
        summary = f"wrote {written}, and skipped {len(made.skipped)}; next, `review --by NAME`"
    return conclude(suite, "draft", summary, made)


def confirm(suite: Suite, name: str, by: str, *, as_recorded: bool = False) -> Conclusion[Path]:
    """`as_recorded` expects what the recorded agent did, wherever nothing else is filled in."""
    suite = Suite(suite.path)
    fields = drafts.draft_fields(drafts.draft_file(suite, name))
    case = drafts.confirmable(suite, name, drafts.as_recorded(fields) if as_recorded else None)
    file = drafts.confirm_draft(suite, case, by)
    return conclude(suite, "confirm", f"{by} confirmed {file}", file)


def validate(suite: Suite) -> Conclusion[list[validation.Remark]]:
    remarks = validation.validate(suite)
    blocks = sum(remark.blocks for remark in remarks)
    counts = f"cases: {len(suite.case_files)}, blocks: {blocks}, warnings: {len(remarks) - blocks}"
    return conclude(suite, "validate", counts, remarks, failed=bool(blocks))


def mark_read(suite: Suite, names: Sequence[str], by: str) -> Conclusion[None]:
    if not names or not by.strip():
        raise InputError("--read-by needs a name, and each case that was read as --case ID")
    for case in [suite.case(name) for name in names]:
        suite.record(case, "reading", case.reading_by(by))
    return conclude(suite, "screen", f"{by} read {', '.join(names)}", None)


def drop(suite: Suite, name: str, reason: str) -> Conclusion[None]:
    """The file of the case or draft stays, so that the drop rate can be reported."""
    _record_drop(suite, name, Drop(at=now(), reason=reason))
    return conclude(suite, "screen", f"dropped {name}: {reason}; {drop_rate(suite)}", None)


def restore(suite: Suite, name: str) -> Conclusion[None]:
    """Undoes a drop."""
    if not _record_drop(suite, name, None):
        raise InputError(f"{name} has not been dropped")
    return conclude(suite, "screen", f"restored {name}; {drop_rate(suite)}", None)


def _record_drop(suite: Suite, name: str, record: Drop | None) -> bool:
    """Returns whether it was dropped before."""
    if name in (file.stem for file in suite.draft_files):
        was_dropped = drafts.is_dropped(drafts.draft_file(suite, name))
        drafts.drop_draft(suite, name, record)
        return was_dropped
    suite.record(case := suite.case(name), "dropped", record)
    return case.dropped is not None


def skill(folder: Path | str) -> Path:
    """Writes the skill with which a coding assistant leads an owner through the gates."""
    file = Path(folder, "fairtrial-suite", "SKILL.md")
    write_text(file, read_text(Path(__file__).parent / "skill" / file.name))
    return file


def status(suite: Suite) -> Conclusion[dict[GateName, GateStatus]]:
    found = gates(suite)
    unmet = [name for name, gate in found.items() if gate.state == "not met"]
    run = f"fairtrial run --cases {shlex.quote(str(suite.path))}"
    summary = f"not met: {', '.join(unmet)}" if unmet else f"all met; next: {run}"
    return conclude(suite, "status", summary, found, failed=bool(unmet))


def log(suite: Suite, text: str, kind: str = "finding", **fields: str | None) -> journal.Entry:
    """`fields` takes detail, by, gate and basis."""
    entry = journal.log(suite, kind, text, **fields)
    refresh_activity(suite)
    return entry


def checkpoint(
    suite: Suite, gate: GateName, ask: Sequence[str] = (), summary_file: Path | str | None = None
) -> Conclusion[Path]:
    """Without `ask` it puts the gate's usual question. A `summary_file` of `-` reads stdin."""
    is_piped = str(summary_file) == "-"
    text = sys.stdin.read() if is_piped else read_text(Path(summary_file)) if summary_file else ""
    page = write_checkpoint(suite, gate, ask, "\n".join(text.strip().splitlines()))
    return Conclusion(f"wrote {page}", page)


def capture(
    folder: Path | str,
    name: str,
    check: str,
    *,
    task: str | None = None,
    from_session: Path | None = None,
    exclude: Sequence[str] = (),
) -> Conclusion[Captured]:
    """Captures the repository of the current directory into `folder`, which need not be a suite."""
    if (task is None) == (from_session is None):
        raise InputError("give the statement by either --task or --from-session")
    if from_session:
        task = drafts.user_messages(one_trace(Path(from_session)), from_session)[0]
    made = write_task(name, task or "", check, source=Path(), out=Path(folder), exclude=exclude)
    summary = f"wrote {made.file}, with {made.files} files"
    if Path(folder, DEFINITION).is_file():
        return conclude(Suite(folder), "capture", summary, made)
    return Conclusion(summary, made)
