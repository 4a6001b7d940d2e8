"""Puts a case's yes-or-no questions to a model. Only a calibrated judge can fail a session."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.errors import InfrastructureError, InputError, TaskError
from fairtrial.hashing import code_digest
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.budget import Account, Budget
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.connecting import check_settings, connect
from fairtrial.runner.models.conversation import Halt, Message
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.question import Question
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import Problem
from fairtrial.text import both_ends, last_line

# Inputs are clipped, so that an agent cannot get itself excluded by overflowing a judge's context.
MAX_INPUT_CHARACTERS = 20_000
# Room for fairtrial's own part of a prompt.
INSTRUCTION_CHARACTERS = 2000
_NO_SESSION = SessionKey("", "", 0)

_PROMPT = Path(__file__).with_name("judge_prompt.md")
_ANSWER = re.compile(r"\W*(?:(?:final )?answer\W+)?(yes|no)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Judgement:
    # True is "yes, the failure happened". None is no answer.
    answers: dict[str, bool | None] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Judges:
    """Model calls that no agent makes. The run pays for them, and no session does."""

    models: ModelOptions
    account: Account
    # The seconds that one call may take.
    timeout: float

    def judgement(
        self,
        problem: Problem,
        submission: Submission,
        key: SessionKey,
        known: Mapping[str, bool | None],
    ) -> Judgement:
        """`known` holds answers that were paid for earlier, which are not asked for again."""
        answers: dict[str, bool | None] = {}
        failure = None
        for question in map(Question.model_validate, problem.key.judges):
            model, answer = (
                question.trusted_model or self.models.judge_model,
                known.get(question.id),
            )
            try:
                if model and answer is None:
                    answer = self.ask(
                        question, question.given | session_inputs(submission), model, key
                    )
            except InfrastructureError:
                # An exclusion would move the pass rate, which an uncalibrated judge must not do.
                if question.trusted_model:
                    raise
            answers[question.id] = answer
            if question.trusted_model and answer is None:
                raise TaskError("judge", f"judge {question.id} answered neither yes nor no")
            if question.trusted_model and answer:
                failure = failure or f"judge {question.id} answered yes"
        return Judgement(answers, failure)

    def ask(
        self,
        question: Question,
        inputs: Mapping[str, object],
        model: str,
        key: SessionKey = _NO_SESSION,
    ) -> bool | None:
        system = _PROMPT.read_text().format(question=question.text)
        data = {name: _clipped(inputs[name]) for name in question.inputs}
        reply = self.complete(model, system, json.dumps(data, ensure_ascii=False), key)
        answer = _ANSWER.fullmatch(last_line(reply, 200))
        return answer[1].lower() == "yes" if answer else None

    def complete(self, model: str, system: str, text: str, key: SessionKey = _NO_SESSION) -> str:
        """One reply, or "" if the request was turned down."""
        meter = Meter(Budget(key, self.account, Clock(self.timeout)))
        try:
            return (
                connect(model_spec(model, self.models), meter)
                .reply(system, [Message("user", text)], ())
                .text
            )
        except Halt:
            return ""


def version() -> str:
    return code_digest(Path(__file__), _PROMPT)


def judge_calls(problems: Iterable[Problem], models: ModelOptions) -> Mapping[tuple[str, int], int]:
    """The calls that one session of each task makes, counted by model and longest prompt."""
    questions = (Question.model_validate(judge) for each in problems for judge in each.key.judges)
    return Counter(
        (model, longest_prompt(question))
        for question in questions
        if (model := question.trusted_model or models.judge_model) and model != SIMULATED
    )


def longest_prompt(question: Question) -> int:
    return INSTRUCTION_CHARACTERS + len(question.text) + MAX_INPUT_CHARACTERS * len(question.inputs)


def check_judges(
    problems: Iterable[Problem], agent_models: Sequence[ModelSpec], models: ModelOptions
) -> None:
    """Refuses a model that has no key, is not the calibrated one, or is of the agent's family."""
    trusted = {judge["id"]: judge["trusted_model"] for p in problems for judge in p.key.judges}
    for name, calibrated_with in trusted.items():
        if not (model := calibrated_with or models.judge_model):
            continue
        if models.judge_model and models.judge_model != model:
            raise InputError(
                f"--judge-model: judge {name} was calibrated with {model}; "
                f"use that, or calibrate it with {models.judge_model}"
            )
        require_reachable(model, models)
        for agent_model in agent_models:
            if (family := model_spec(model, models).family) == agent_model.family:
                raise InputError(
                    f"judge {name}: {model} is of the same family ({family}) as "
                    f"the agent's {agent_model.name}, and would favour it; choose another"
                )


def require_reachable(model: str, models: ModelOptions) -> None:
    if model == SIMULATED:
        raise InputError("the simulated model only acts out solutions; name a real model here")
    if (spec := model_spec(model, models)).lacks_key:
        raise InputError(f"{model} needs {spec.key_variable}, or --base-url")
    check_settings(spec, model)


def session_inputs(submission: Submission) -> dict[str, object]:
    return {
        "output": submission.output,
        "patch": submission.patch.decode(errors="replace"),
        "start_world": submission.start.decode(errors="replace"),
        "end_world": submission.end.decode(errors="replace"),
    }


def _clipped(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return both_ends(text, MAX_INPUT_CHARACTERS, "[cut]")
