"""A judge: one yes-or-no question in `checks/judge/<id>.md`, and what is known of its accuracy."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_source
from fairtrial.records import Frozen, Record, Text
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.definition import Id
from fairtrial.runner.authoring.storage import parse_yaml, read_object
from fairtrial.runner.verifiers.question import Input, Question
from fairtrial.suites.task import JudgeAccuracy, JudgeStanding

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
    # None if no reply to a label of that kind could be read.
    true_positive: Rate | None
    true_negative: Rate | None
    unanswered: int = 0
    # Whether it failed every empty reply that it was tried on, in cases whose work is the reply.
    checks_replies: bool = False
    # Why the judge is not accurate enough to affect a pass rate, if it is not.
    shortfall: str | None = None

    @property
    def labels(self) -> int:
        return sum(rate.labels for rate in (self.true_positive, self.true_negative) if rate)


class _Header(Frozen):
    failure_mode: str
    inputs: Annotated[tuple[Input, ...], Field(min_length=1)]
    # The question as a statement that the failure happened, for the local judge.
    statement: Text | None = None


class Judge(_Header):
    id: Id
    question: str
    calibration: Calibration | None = None

    @property
    def version(self) -> str:
        stated = [self.statement.split()] if self.statement else []
        return digest([self.failure_mode, self.inputs, self.question.split(), *stated])

    @property
    def doubt(self) -> str | None:
        """Why its answers do not count, if they do not. It follows the judge's name."""
        if not (measured := self.calibration):
            return "is not calibrated"
        if measured.of != self.version:
            return "was edited since it was calibrated"
        return f"falls short: {measured.shortfall}" if measured.shortfall else None

    @property
    def trusted_model(self) -> str | None:
        """The model whose answers to this very question are known to be good enough to count."""
        return self.calibration.model if self.calibration and not self.doubt else None

    @property
    def standing(self) -> JudgeStanding:
        measured = self.calibration
        if self.doubt or not (measured and measured.true_positive and measured.true_negative):
            return JudgeStanding(doubt=self.doubt)
        positive, negative = measured.true_positive, measured.true_negative
        accuracy = JudgeAccuracy(
            true_positive=positive.value,
            positives=positive.labels,
            true_negative=negative.value,
            negatives=negative.labels,
        )
        return JudgeStanding(accuracy=accuracy)

    @property
    def reads_reply(self) -> bool:
        return not {"output", "trace"}.isdisjoint(self.inputs)

    def is_asked_on(self, case: Case) -> bool:
        return self.failure_mode in case.failure_modes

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
            statement=self.statement,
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
