"""What is wrong with a suite's files, short of running them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.sensitive import find_personal_data, find_secrets, texts
from fairtrial.runner.authoring.storage import read_object
from fairtrial.runner.authoring.suite import DEFINITION, Suite


@dataclass(frozen=True)
class Remark:
    text: str
    blocks: bool = True


def validate(suite: Suite) -> list[Remark]:
    remarks = [Remark(str(error)) for error in suite.unreadable]
    for part in "code_checks", "judges", "workspace_files", "world_files":
        try:
            found = getattr(suite, part)
        except InputError as error:
            remarks.append(Remark(str(error)))
            continue
        if part == "judges":
            found = {name: judge.question for name, judge in found.items()}
        remarks += sensitive_data(found, suite.path, personal=False)
    definition = suite.definition.model_dump(mode="json")
    remarks += sensitive_data(definition, suite.path / DEFINITION, personal=False)
    # Dropped, broken and unfinished files are committed with the rest, so they are read too.
    for file in suite.case_files + suite.draft_files:
        try:
            remarks += sensitive_data(read_object(file).fields, file)
        except InputError as error:
            remarks += [Remark(str(error))] if file in suite.draft_files else []
    remarks += _shared_traces(suite.kept)

    waiting = "a draft, which counts for nothing until `fairtrial cases confirm`"
    remarks += [Remark(f"{file}: {waiting}", blocks=False) for file in suite.draft_files]
    if made_up := sum(c.provenance.synthetic and c.set == "quality-estimate" for c in suite.kept):
        doubt = f"{made_up} quality-estimate cases are synthetic, and may not resemble real traffic"
        remarks.append(Remark(doubt, blocks=False))
    return remarks


def sensitive_data(fields: object, file: Path, personal: bool = True) -> Iterator[Remark]:
    """Names the field and the kind, never the value."""
    for field, text in texts(fields):
        for kind in dict.fromkeys(found.kind for found in find_secrets(text)):
            yield Remark(f"{file}: {field}: holds a secret ({kind})")
        for kind in dict.fromkeys(found.kind for found in find_personal_data(text) if personal):
            yield Remark(f"{file}: {field}: may hold personal data ({kind.lower()})", blocks=False)


def _shared_traces(cases: list[Case]) -> Iterator[Remark]:
    first_from: dict[str, Case] = {}
    for case in cases:
        references = filter(None, [case.provenance.trace, case.provenance.trace_hash])
        firsts = [first_from.setdefault(reference.strip(), case) for reference in references]
        if other := next((first for first in firsts if first.set != case.set), None):
            yield Remark(f"{case.id} and {other.id}: one trace feeds both sets; drop one of them")
