"""The labelled examples that a judge is measured on: from a file of labels, or from the review."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from fairtrial.errors import InputError
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.authoring.definition import require_known
from fairtrial.runner.authoring.judge import Judge
from fairtrial.runner.authoring.labels import example_id, read_labels
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.question import session_inputs
from fairtrial.runner.verifiers.submission import stored_submission


class _LabelRow(BaseModel):
    label: bool
    judge: str | None = None
    task: str | None = None
    variant: str | None = None
    trial: int = 1


@dataclass(frozen=True)
class Example:
    where: str
    inputs: Mapping[str, object]
    label: bool


def reviewed_examples(suite: Suite, judge: Judge) -> list[Example]:
    return [
        Example(f"{each.task}/{each.variant}/{each.trial}", each.inputs, bool(each.label))
        for each in read_labels(suite, judge).values()
    ]


def stored_inputs(run: RunFolder, key: SessionKey) -> dict[str, object]:
    trace = run.trace(key)
    return session_inputs(stored_submission(run, key, trace), trace)


def listed_examples(
    suite: Suite, judge: Judge, labels: Path, run: RunFolder | None
) -> Iterator[Example]:
    seen: dict[str, tuple[str, bool]] = {}
    sessions = {row.key for row in run.rows} if run else set()
    for record in read_records(labels, ["label"]):
        where, fields = record.where, {fold(key): value for key, value in record.fields.items()}
        row = Record(where, {k: v for k, v in fields.items() if v != ""}).parse(_LabelRow)
        if row.judge not in (None, judge.id):
            require_known(row.judge, suite.judges, f"{where}: judge")
            continue
        case = suite.case(row.task, f"{where}: task") if row.task else None
        inputs = dict(judge.about(case).given)
        if run and row.task and row.variant:
            if (key := SessionKey(row.task, row.variant, row.trial)) not in sessions:
                raise InputError(f"{where}: {run.path} has no session {'/'.join(map(str, key))}")
            inputs |= stored_inputs(run, key)
        inputs = fields | inputs
        if missing := [name for name in judge.inputs if name not in inputs]:
            raise InputError(
                f"{where}: {missing[0]}: missing; give it, or task, variant and trial with --run"
            )
        # The same example twice would narrow the intervals on no new evidence.
        identity = example_id(judge, inputs)
        if identity not in seen:
            seen[identity] = where, row.label
            yield Example(where, {name: inputs[name] for name in judge.inputs}, row.label)
        elif seen[identity][1] != row.label:
            raise InputError(
                f"{where}: the same example has the other label at {seen[identity][0]}"
            )
