"""Puts a case's yes-or-no questions to a model. Only a calibrated judge can fail a session."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.hashing import code_digest
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.budget import Account, Budget
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.connecting import check_settings, connect
from fairtrial.runner.models.conversation import Halt, Message
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.verifiers import local_judge
from fairtrial.runner.verifiers.question import Question, failure_reason
from fairtrial.suites.task import Problem
from fairtrial.text import both_ends, last_line

# Inputs are clipped, so that an agent cannot get itself excluded by overflowing a judge's context.
MAX_INPUT_CHARACTERS = 20_000
# Room for fairtrial's own part of a prompt.
INSTRUCTION_CHARACTERS = 2000
MAX_STORED_REPLY = 4000
_NO_SESSION = SessionKey("", "", 0)

_PROMPT = Path(__file__).with_name("judge_prompt.md")
_ANSWER = re.compile(r"\W*(?:(?:final )?answer\W+)?(yes|no)\W*", re.IGNORECASE)


class JudgeReply(NamedTuple):
    # True is "yes, the failure happened". None is no answer.
    answer: bool | None
    text: str = ""


@dataclass(frozen=True)
class Judgement:
    replies: Mapping[str, JudgeReply] = field(default_factory=dict)
    # Why a judge that counts fails the session, or else why one leaves it without a verdict.
    failure: str | None = None
    unanswered: str | None = None

    @staticmethod
    def of(row: Row) -> "Judgement":
        texts = row.judge_replies
        return Judgement({k: JudgeReply(v, texts.get(k, "")) for k, v in row.judges.items()})

    @property
    def row_fields(self) -> dict[str, object]:
        return {
            "judges": {name: reply.answer for name, reply in self.replies.items()},
            "judge_replies": {name: r.text for name, r in self.replies.items() if r.text},
        }

    @property
    def log(self) -> bytes:
        said = (
            f"\njudge {name} replied:\n{r.text}\n" for name, r in self.replies.items() if r.text
        )
        ending = self.failure or self.unanswered
        return "".join([*said, f"\n{ending}\n" if ending else ""]).encode(errors="replace")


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
        inputs: Mapping[str, object],
        key: SessionKey,
        known: Judgement,
    ) -> Judgement:
        """`known` holds answers that were paid for earlier, which are not asked for again."""
        replies: dict[str, JudgeReply] = {}
        failure = unanswered = None
        for question in map(Question.model_validate, problem.key.judges):
            model = judge_model_for(question.trusted_model or self.models.judge_model)
            reply = known.replies.get(question.id, JudgeReply(None))
            try:
                if model and reply.answer is None:
                    reply = self.ask(question, {**question.given, **inputs}, model, key)
            except InfrastructureError as error:
                # An exclusion would move the pass rate, which an uncalibrated judge must not do.
                if question.trusted_model:
                    raise
                reply = JudgeReply(None, f"(no reply: {error})")
            replies[question.id] = reply
            if question.trusted_model and reply.answer is None:
                ending = last_line(reply.text, 80)
                unanswered = f"judge {question.id} answered neither yes nor no: {ending!r}"
            if question.trusted_model and reply.answer:
                failure = failure or failure_reason(question.id)
        return Judgement(replies, failure, unanswered)

    def ask(
        self,
        question: Question,
        inputs: Mapping[str, object],
        model: str,
        key: SessionKey = _NO_SESSION,
    ) -> JudgeReply:
        data: dict[str, str] = {name: _clipped(inputs[name]) for name in question.inputs}
        if local_judge.is_local(model):
            text = local_judge.reply(model, question, data)
        else:
            system = _PROMPT.read_text().format(question=question.text)
            text = self.complete(model, system, json.dumps(data, ensure_ascii=False), key)
        found = _ANSWER.fullmatch(last_line(text, 200))
        answer = found[1].lower() == "yes" if found else None
        return JudgeReply(answer, both_ends(text, MAX_STORED_REPLY, "[cut]"))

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
    here = Path(__file__)
    return code_digest(here, _PROMPT, *map(here.with_name, ("question.py", "local_judge.py")))


def judge_model_for(named: str | None) -> str | None:
    """Where no model is named, the local judge answers if it is installed."""
    is_default = named == "local" or (not named and local_judge.is_installed())
    return local_judge.DEFAULT_MODEL if is_default else named


def judge_calls(problems: Iterable[Problem], models: ModelOptions) -> Mapping[tuple[str, int], int]:
    """The paid calls that one session of each task makes, counted by model and longest prompt."""
    questions = (Question.model_validate(judge) for each in problems for judge in each.key.judges)
    return Counter(
        (model, longest_prompt(question))
        for question in questions
        if (model := judge_model_for(question.trusted_model or models.judge_model))
        and model != SIMULATED
        and not local_judge.is_local(model)
    )


def longest_prompt(question: Question) -> int:
    return INSTRUCTION_CHARACTERS + len(question.text) + MAX_INPUT_CHARACTERS * len(question.inputs)


def check_judges(
    problems: Iterable[Problem],
    agent_models: Sequence[ModelSpec],
    models: ModelOptions,
    *,
    needs_key: bool = True,
) -> None:
    """Refuses a model that has no key, is not the calibrated one, or is of the agent's family."""
    trusted = {judge["id"]: judge["trusted_model"] for p in problems for judge in p.key.judges}
    for name, calibrated_with in trusted.items():
        if not (model := judge_model_for(calibrated_with or models.judge_model)):
            continue
        if models.judge_model and judge_model_for(models.judge_model) != model:
            raise InputError(
                f"--judge-model: judge {name} was calibrated with {model}; "
                f"use that, or calibrate it with {models.judge_model}"
            )
        require_reachable(model, models, needs_key=needs_key)
        for agent_model in () if local_judge.is_local(model) else agent_models:
            if (family := model_spec(model, models).family) == agent_model.family:
                raise InputError(
                    f"judge {name}: {model} is of the same family ({family}) as "
                    f"the agent's {agent_model.name}, and would favour it; choose another"
                )


def require_reachable(model: str, models: ModelOptions, *, needs_key: bool = True) -> None:
    if model == SIMULATED:
        raise InputError("the simulated model only acts out solutions; name a real model here")
    if local_judge.is_local(model):
        if not local_judge.is_installed():
            raise InputError(f"{model} is a local judge, and needs {local_judge.HOW_TO_INSTALL}")
        return
    if (spec := model_spec(model, models)).lacks_key:
        if needs_key:
            raise InputError(f"{model} needs {spec.key_variable}, or --base-url")
    else:
        check_settings(spec, model)


def _clipped(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return both_ends(text, MAX_INPUT_CHARACTERS, "[cut]")
