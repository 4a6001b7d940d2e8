"""Puts a case's yes-or-no questions to a model. Only a calibrated judge can fail a session."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.errors import InfrastructureError, InputError, TaskError
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.config.options import Settings
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.verifiers.evidence import Evidence
from fairtrial.runner.verifiers.question import Question
from fairtrial.suites.task import Problem
from fairtrial.text import both_ends, last_line

# An agent that writes without end must not push the judge past its context, into the ledger.
MAX_INPUT_CHARACTERS = 20_000

_PROMPT = Path(__file__).with_name("judge_prompt.md")
_ANSWER = re.compile(r"\W*(?:(?:final )?answer\W+)?(yes|no)\W*", re.IGNORECASE)
_FAMILIES = {
    "GPT": r"gpt|\bo\d\b|codex|davinci",
    "Claude": r"claude|\b(?:opus|sonnet|haiku)",
    "Gemini": r"gemini|gemma",
    "DeepSeek": r"deepseek",
    "Llama": r"llama",
    "Mistral": r"[a-z]stral|mixtral",
    "Qwen": r"qwen|\bqwq",
}


@dataclass(frozen=True)
class Judgement:
    # True is "yes, the failure happened". None is no answer.
    answers: dict[str, bool | None] = field(default_factory=dict)
    failure: str | None = None


def ask_judges(
    problem: Problem, evidence: Evidence, settings: Settings, budget: Budget
) -> Judgement:
    answers: dict[str, bool | None] = {}
    failure = None
    for question in map(Question.model_validate, problem.key.judges):
        model = question.trusted_model or settings.judge_model
        inputs = question.given | session_inputs(evidence)
        try:
            answer = ask(question, inputs, model, settings, budget) if model else None
        except InfrastructureError:
            # An exclusion would move the pass rate, which an uncalibrated judge must not do.
            if question.trusted_model:
                raise
            answer = None
        answers[question.id] = answer
        if question.trusted_model and answer is None:
            raise TaskError("judge", f"judge {question.id} answered neither yes nor no")
        if question.trusted_model and answer:
            failure = failure or f"judge {question.id} answered yes"
    return Judgement(answers, failure)


def check_judges(problems: Sequence[Problem], lineup: Lineup, settings: Settings) -> None:
    """Refuse a judge model that has no key, is not the calibrated one, or is the agent's kin."""
    trusted = {judge["id"]: judge["trusted_model"] for p in problems for judge in p.key.judges}
    for name, calibrated_with in trusted.items():
        if not (model := calibrated_with or settings.judge_model):
            continue
        if settings.judge_model and settings.judge_model != model:
            raise InputError(
                f"--judge-model: judge {name} was calibrated with {model}; "
                f"use that, or calibrate it with {settings.judge_model}"
            )
        require_reachable(model, settings)
        for variant in lineup.variants.values():
            for agent_model in variant.paid_models:
                if (family := model_family(model)) == model_family(agent_model):
                    raise InputError(
                        f"judge {name}: {model} is of the same family ({family}) as "
                        f"{variant.name}'s {agent_model}, and would favour it; choose another"
                    )


def require_reachable(model: str, settings: Settings) -> None:
    from fairtrial.runner.models.spec import SIMULATED, model_spec

    if model == SIMULATED:
        raise InputError("the simulated model only acts out solutions; name a real model here")
    if (spec := model_spec(model, settings)).lacks_key:
        raise InputError(f"{model} needs {spec.key_variable}, or --base-url")


def model_family(model: str) -> str:
    """By the model's own name: the prefix `openai/` only says which protocol its server speaks."""
    name = model.lower().rpartition("/")[2]
    known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
    return next(known, re.split(r"[^a-z]", name)[0] or name)


def session_inputs(evidence: Evidence) -> dict[str, object]:
    return {
        "output": evidence.output,
        "patch": evidence.patch.decode(errors="replace"),
        "start_world": evidence.start.decode(errors="replace"),
        "end_world": evidence.end.decode(errors="replace"),
    }


def ask(
    question: Question, inputs: Mapping[str, object], model: str, settings: Settings, budget: Budget
) -> bool | None:
    system = _PROMPT.read_text().format(question=question.text)
    data = json.dumps(
        {name: _clipped(inputs[name]) for name in question.inputs}, ensure_ascii=False
    )
    reply = complete(model, system, data, settings, budget)
    answer = _ANSWER.fullmatch(last_line(reply, 200))
    return answer[1].lower() == "yes" if answer else None


def complete(model: str, system: str, text: str, settings: Settings, budget: Budget) -> str:
    """One reply, or "" if the request was turned down. The run pays for it, not the session."""
    from fairtrial.runner.models.conversation import Halt, Message
    from fairtrial.runner.models.meter import Meter
    from fairtrial.runner.models.provider import Provider
    from fairtrial.runner.models.remote import RemoteModel
    from fairtrial.runner.models.spec import model_spec

    own = Budget(budget.session, budget.account, 1, max_tokens=None, timeout=settings.test_timeout)
    remote = RemoteModel(Provider(model_spec(model, settings), Meter(own)))
    try:
        return remote.reply(system, [Message("user", text)], ()).text
    except Halt:
        return ""


def _clipped(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return both_ends(text, MAX_INPUT_CHARACTERS, "[cut]")
