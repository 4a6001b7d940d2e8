"""Measures a judge against the owner's labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fairtrial.errors import InputError
from fairtrial.runner.authoring.case import now
from fairtrial.runner.authoring.definition import require_known
from fairtrial.runner.authoring.examples import Example, listed_examples, reviewed_examples
from fairtrial.runner.authoring.judge import Calibration, Judge, Rate, calibration_file
from fairtrial.runner.authoring.judge_screen import JudgeScreen
from fairtrial.runner.authoring.labels import read_labels
from fairtrial.runner.authoring.pages import Conclusion, conclude
from fairtrial.runner.authoring.sensitive import without_secrets
from fairtrial.runner.authoring.storage import append_line, write_object
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import require_valid
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.verifiers import local_judge
from fairtrial.runner.verifiers.judges import (
    JudgeReply,
    Judges,
    judge_model_for,
    longest_prompt,
    require_reachable,
)
from fairtrial.stats.intervals import RATE, estimate
from fairtrial.text import last_line
from fairtrial.threads import in_order

CALLS_AT_ONCE = 4
# In a run, each reply without an answer excludes a session.
MOST_UNANSWERED = 0.05


def calibrate(
    suite: Suite,
    name: str,
    labels: Path | str | None = None,
    run: Path | str | None = None,
    min_rate: float = 0.8,
    **options: Any,
) -> Conclusion[tuple[Calibration, list[Example]]]:
    """Returns the calibration, with the examples that the judge got wrong.

    Without `labels` it takes those from the review. Every reply is kept beside the judge.
    """
    require_valid(suite)
    require_known(name, suite.judges, "judge")
    judge, request = suite.judges[name], Request.of(**options)
    earlier = judge.calibration.model if judge.calibration else None
    if not (model := judge_model_for(request.options.models.judge_model or earlier)):
        raise InputError(
            "name the model that answers the judge, with --judge-model, or install the local "
            f"judge: {local_judge.HOW_TO_INSTALL}"
        )
    examples, screen = _examples(suite, judge, labels, run), JudgeScreen.of(suite, judge)
    question, calls = judge.about(None), len(examples) + screen.most_calls
    judges = _judges(request, model, calls, longest_prompt(question))
    replies_file = suite.judge_files[name].with_suffix(".replies.jsonl")
    started = now()

    def keep(reply: JudgeReply, where: str, label: bool | None = None) -> JudgeReply:
        line = {"at": started, "model": model, "example": where, "label": label}
        said = {"answer": reply.answer, "reply": without_secrets(reply.text)}
        append_line(replies_file, json.dumps(line | said))
        return reply

    def ask(inputs: Mapping[str, object], where: str) -> bool | None:
        return keep(judges.ask(question, inputs, model), where).answer

    jobs = request.options.run.jobs or CALLS_AT_ONCE
    asked = in_order(lambda e: judges.ask(question, e.inputs, model), examples, jobs)
    replies = [keep(reply, e.where, e.label) for e, reply in zip(examples, asked, strict=True)]
    found = _measured(judge, model, examples, replies, min_rate)
    if not found.shortfall:
        refusal = screen.refusal(ask)
        checks_replies = not refusal and screen.fails_empty_replies(ask)
        found = found.model_copy(update={"shortfall": refusal, "checks_replies": checks_replies})

    summary = f"{name} with {model} "
    summary += f"does not count: {found.shortfall}" if found.shortfall else "now counts"
    if judge.calibration and _outranks(judge.calibration, found):
        summary += f"; its calibration of {judge.calibration.at[:10]} is kept"
    else:
        write_object(calibration_file(suite.judge_files[name]), found.model_dump(mode="json"))
    if not labels and any(each.of != judge.version for each in read_labels(suite, judge).values()):
        summary += ". It was edited after some labels were given; if to fit them, label more"
    summary += f". Its replies are in {replies_file}"
    answers = zip(examples, replies, strict=True)
    wrong = [example for example, reply in answers if reply.answer is (not example.label)]
    return conclude(suite, "calibrate", summary, (found, wrong), failed=bool(found.shortfall))


def _judges(request: Request, model: str, calls: int, characters: int) -> Judges:
    if not local_judge.is_local(model):
        return confirmed_calls(request, model, calls, characters)
    require_reachable(model, request.options.models)
    return Judges(
        request.options.models,
        RunAccount(request.options.spending),
        request.options.limits.test_timeout,
    )


def _examples(
    suite: Suite, judge: Judge, labels: Path | str | None, run: Path | str | None
) -> list[Example]:
    if labels:
        folder = RunFolder(Path(run)) if run else None
        examples = list(listed_examples(suite, judge, Path(labels), folder))
    elif run:
        raise InputError("--run goes with --labels; labels from the review need no run")
    else:
        examples = reviewed_examples(suite, judge)
    if {example.label for example in examples} != {True, False}:
        yes = sum(example.label for example in examples)
        raise InputError(
            f"{labels or 'the review'}: needs labels of both kinds, yes and no, for {judge.id}, "
            f"and has {yes} and {len(examples) - yes}; `fairtrial cases review` collects them"
        )
    return examples


def _measured(
    judge: Judge,
    model: str,
    examples: Sequence[Example],
    replies: Sequence[JudgeReply],
    min_rate: float,
) -> Calibration:
    answered = [(e, r) for e, r in zip(examples, replies, strict=True) if r.answer is not None]
    positive, negative = (
        _rate([reply.answer is kind for example, reply in answered if example.label is kind])
        for kind in (True, False)
    )
    unanswered = [reply.text for reply in replies if reply.answer is None]
    if positive and negative and len(unanswered) <= MOST_UNANSWERED * len(replies):
        shortfall = _shortfall({"true-positive": positive, "true-negative": negative}, min_rate)
    else:
        shortfall = (
            f"{len(unanswered)} of its {len(replies)} replies could not be read as yes or no; "
            f"one ends {last_line(without_secrets(unanswered[0]), 80)!r}"
        )
    return Calibration(
        of=judge.version,
        at=now(),
        model=model,
        true_positive=positive,
        true_negative=negative,
        unanswered=len(unanswered),
        shortfall=shortfall,
    )


def _outranks(stored: Calibration, trial: Calibration) -> bool:
    """A good calibration gives way to a bad one only on more evidence about the same judge."""
    same = (stored.of, stored.model) == (trial.of, trial.model)
    is_overruled = same and trial.labels > stored.labels
    return bool(trial.shortfall) and not stored.shortfall and not is_overruled


def _rate(right: list[bool]) -> Rate | None:
    if not right:
        return None
    interval = estimate(np.array(right, dtype=float), RATE).interval()
    return Rate(**asdict(interval), labels=len(right))


def _shortfall(rates: Mapping[str, Rate], min_rate: float) -> str | None:
    for name, rate in rates.items():
        if rate.value < min_rate:
            return f"its {name} rate is {rate.value:.0%}, under {min_rate:.0%}"
        if rate.low <= 0.5:
            return f"{rate.labels} labels are too few to tell its {name} rate from a coin's"
    return None
