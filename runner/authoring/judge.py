"""A judge: one yes-or-no question in `checks/judge/<id>.md`, and what is known of its accuracy."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_source
from fairtrial.records import Frozen, Record
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.definition import Id
from fairtrial.runner.authoring.storage import parse_yaml, read_object
from fairtrial.runner.verifiers.question import Input, Question

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*\n(.*)", re.DOTALL)


class Rate(Frozen):
    value: float
    low: float
    high: float
    labels: int


class Calibration(Frozen):
    """A judge measured against the owner's labels. A positive is the failure being present."""

    format: Literal[1] = 1
    of: str
    at: str
    model: str
    true_positive: Rate
    true_negative: Rate
    # Why the judge is not accurate enough to affect a pass rate, if it is not.
    shortfall: str | None = None


class _Header(Frozen):
    failure_mode: str
    inputs: Annotated[tuple[Input, ...], Field(min_length=1)]


class Judge(_Header):
    id: Id
    question: str
    calibration: Calibration | None = None

    @property
    def version(self) -> str:
        return digest([self.failure_mode, self.inputs, self.question.split()])

    @property
    def trusted_model(self) -> str | None:
        """The model whose answers to this very question are known to be good enough to count."""
        measured = self.calibration
        is_good = measured and measured.of == self.version and not measured.shortfall
        return measured.model if measured and is_good else None

    def about(self, case: Case | None) -> Question:
        known = case and {
            "trigger": case.trigger,
            "inputs": case.inputs,
            "followups": case.followups,
            "expected_world": case.expected_end_state.world,
            "expected_output": case.expected_end_state.output,
        }
        return Question(
            id=self.id,
            text=self.question,
            inputs=self.inputs,
            given={name: value for name, value in (known or {}).items() if name in self.inputs},
            trusted_model=self.trusted_model,
        )


def calibration_file(judge_file: Path) -> Path:
    return judge_file.with_suffix(".calibration.json")


def read_judge(file: Path) -> Judge:
    parts = _FRONT_MATTER.fullmatch(read_source(file))
    if not parts:
        raise InputError(f"{file}:1: expected `failure_mode` and `inputs` between two --- lines")
    header = Record(str(file), parse_yaml(parts[1], file, first_line=2)).parse(_Header)
    question = parts[2].strip()
    if (count := len(re.findall(r"\?(?!\S)", question))) != 1:
        raise InputError(f"{file}: a judge asks one yes-or-no question, and this asks {count}")
    stored = calibration_file(file)
    calibration = read_object(stored).parse(Calibration) if stored.exists() else None
    fields = {"id": file.stem, "question": question, "calibration": calibration}
    return Record(str(file), header.model_dump() | fields).parse(Judge)
