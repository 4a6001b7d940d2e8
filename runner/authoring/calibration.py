"""Measures a judge against the owner's labels."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.authoring.case import now
from fairtrial.runner.authoring.definition import require_known
from fairtrial.runner.authoring.judge import Calibration, Judge, Rate, calibration_file
from fairtrial.runner.authoring.pages import Conclusion, conclude
from fairtrial.runner.authoring.storage import write_object
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.judges import longest_prompt, session_inputs
from fairtrial.runner.verifiers.submission import stored_submission
from fairtrial.stats.intervals import RATE, estimate
from fairtrial.threads import in_order

CALLS_AT_ONCE = 4


class _Label(BaseModel):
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


def calibrate(
    suite: Suite,
    name: str,
    labels: Path | str,
    run: Path | str | None = None,
    min_rate: float = 0.8,
    **options: Any,
) -> Conclusion[tuple[Calibration, list[Example]]]:
    """Saves the calibration, and returns it with the examples that the judge got wrong."""
    require_known(name, suite.judges, "judge")
    judge, request = suite.judges[name], Request.of(**options)
    model = request.options.models.judge_model or (judge.calibration and judge.calibration.model)
    if not model:
        raise InputError("name the model that answers the judge, with --judge-model")
    examples = list(_examples(suite, judge, Path(labels), RunFolder(Path(run)) if run else None))
    if {example.label for example in examples} != {True, False}:
        raise InputError(f"{labels}: needs labels of both kinds, yes and no, for {name}")

    question = judge.about(None)
    judges = confirmed_calls(request, model, len(examples), longest_prompt(question))
    jobs = request.options.run.jobs or CALLS_AT_ONCE
    answers = in_order(lambda e: judges.ask(question, e.inputs, model), examples, jobs)
    # No answer counts as a wrong one.
    graded = [(e, answer is e.label) for e, answer in zip(examples, answers, strict=True)]
    positive, negative = (
        _rate([ok for e, ok in graded if e.label is kind]) for kind in (True, False)
    )
    calibration = Calibration(
        of=judge.version,
        at=now(),
        model=model,
        true_positive=positive,
        true_negative=negative,
        shortfall=_shortfall({"true-positive": positive, "true-negative": negative}, min_rate),
    )
    file = calibration_file(suite.judge_files[name])
    write_object(file, calibration.model_dump(mode="json"))
    shortfall, wrong = calibration.shortfall, [example for example, right in graded if not right]
    outcome = f"does not count: {shortfall}" if shortfall else "now counts"
    summary = f"{name} with {model} {outcome}"
    return conclude(suite, "calibrate", summary, (calibration, wrong), failed=bool(shortfall))


def _examples(suite: Suite, judge: Judge, labels: Path, run: RunFolder | None) -> Iterator[Example]:
    seen: dict[str, tuple[str, bool]] = {}
    sessions = {row.key for row in run.rows} if run else set()
    for record in read_records(labels, ["label"]):
        where, fields = record.where, {fold(key): value for key, value in record.fields.items()}
        row = Record(where, {k: v for k, v in fields.items() if v != ""}).parse(_Label)
        if row.judge not in (None, judge.id):
            require_known(row.judge, suite.judges, f"{where}: judge")
            continue
        case = suite.case(row.task, f"{where}: task") if row.task else None
        inputs = dict(judge.about(case).given)
        if run and row.task and row.variant:
            if (key := SessionKey(row.task, row.variant, row.trial)) not in sessions:
                raise InputError(f"{where}: {run.path} has no session {'/'.join(map(str, key))}")
            inputs |= session_inputs(stored_submission(run, key, run.trace(key)))
        inputs = fields | inputs
        if missing := [name for name in judge.inputs if name not in inputs]:
            raise InputError(
                f"{where}: {missing[0]}: missing; give it, or task, variant and trial with --run"
            )
        inputs = {name: inputs[name] for name in judge.inputs}
        # The same example twice would narrow the intervals on no new evidence.
        identity = digest(inputs)
        if identity not in seen:
            seen[identity] = where, row.label
            yield Example(where, inputs, row.label)
        elif seen[identity][1] != row.label:
            raise InputError(
                f"{where}: the same example has the other label at {seen[identity][0]}"
            )


def _rate(right: list[bool]) -> Rate:
    return Rate(
        **asdict(estimate(np.array(right, dtype=float), RATE).interval()), labels=len(right)
    )


def _shortfall(rates: Mapping[str, Rate], min_rate: float) -> str | None:
    for name, rate in rates.items():
        if rate.value < min_rate:
            return f"its {name} rate is {rate.value:.0%}, under {min_rate:.0%}"
        if rate.low <= 0.5:
            return f"{rate.labels} labels are too few to tell its {name} rate from a coin's"
    return None
