"""What is wrong with a suite's files, short of running them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.personal import find_personal_data
from fairtrial.runner.authoring.sensitive import find_secrets, texts, without_secrets
from fairtrial.runner.authoring.storage import read_object
from fairtrial.runner.authoring.suite import DEFINITION, Suite
from fairtrial.text import listed

# What fairtrial itself keeps in a case's file.
_RECORDS = ("screen", "reading", "dropped")


@dataclass(frozen=True)
class Remark:
    text: str
    blocks: bool = True


def validate(suite: Suite) -> list[Remark]:
    return [*blocks(suite), *_warnings(suite)]


def require_valid(suite: Suite) -> None:
    """Whatever screens a suite, runs it or sends it to a model calls this first."""
    if found := blocks(suite):
        more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        raise InputError(
            f"{found[0].text}{more}\nNothing is screened, run or sent while "
            f"`fairtrial cases validate{suite.option}` blocks."
        )


def blocks(suite: Suite) -> list[Remark]:
    remarks = [Remark(str(error)) for error in suite.unreadable]
    for part in "code_checks", "judges", "workspace_files", "world_files":
        try:
            found = getattr(suite, part)
        except InputError as error:
            remarks.append(Remark(str(error)))
            continue
        if part == "judges":
            found = {name: [judge.question, judge.statement] for name, judge in found.items()}
        remarks += secrets_in(found, suite.path)
    remarks += secrets_in(suite.definition.model_dump(mode="json"), suite.path / DEFINITION)
    # Dropped, broken and unfinished files are committed with the rest, so they are read too.
    for file in suite.case_files + suite.draft_files:
        try:
            remarks += secrets_in(read_object(file).fields, file)
        except InputError as error:
            remarks += [Remark(str(error))] if file in suite.draft_files else []
    remarks += _without_failure_modes(suite) if suite.judge_files else ()
    return [*remarks, *_shared_traces(suite.kept)]


def secrets_in(fields: object, file: Path) -> Iterator[Remark]:
    """Names the field and the kind, never the value."""
    for field, text in texts(fields):
        for kind in dict.fromkeys(found.kind for found in find_secrets(text)):
            yield Remark(f"{file}: {without_secrets(field)}: holds a secret ({kind})")


def _warnings(suite: Suite) -> Iterator[Remark]:
    drafts = []
    for file in suite.case_files + suite.draft_files:
        with suppress(InputError):
            fields = read_object(file).fields
            notes = fields.get("draft")
            if file.is_relative_to(suite.path / "drafts"):
                drafts += [] if isinstance(notes, dict) and notes.get("dropped") else [file.stem]
            for field, text in texts({k: v for k, v in fields.items() if k not in _RECORDS}):
                for kind in dict.fromkeys(found.kind.lower() for found in find_personal_data(text)):
                    yield Remark(f"{file}: {field}: may hold personal data ({kind})", blocks=False)
    yield from () if suite.judge_files else _without_failure_modes(suite)
    if drafts:
        yield Remark(f"drafts count for nothing until confirmed: {listed(drafts)}", blocks=False)
    if made_up := sum(c.provenance.synthetic and c.set == "quality-estimate" for c in suite.kept):
        doubt = f"{made_up} quality-estimate cases are synthetic, and may not resemble real traffic"
        yield Remark(doubt, blocks=False)


def _without_failure_modes(suite: Suite) -> Iterator[Remark]:
    """It only changes a verdict, and so only blocks, in a suite that has a judge."""
    for case in suite.kept:
        if suite.definition.failure_modes and not case.failure_modes:
            advice = "failure_modes: name at least one, or no judge is ever asked about this case"
            yield Remark(f"{suite.file_of(case)}: {advice}", blocks=bool(suite.judge_files))


def _shared_traces(cases: list[Case]) -> Iterator[Remark]:
    first_from: dict[str, Case] = {}
    for case in cases:
        references = filter(None, [case.provenance.trace, case.provenance.trace_hash])
        firsts = [first_from.setdefault(reference.strip(), case) for reference in references]
        if other := next((first for first in firsts if first.set != case.set), None):
            yield Remark(f"{case.id} and {other.id}: one trace feeds both sets; drop one of them")
