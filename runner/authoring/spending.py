"""Model calls that no agent makes: what they can cost, and a budget for those outside a run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from fairtrial.errors import InputError, RunStopped
from fairtrial.runner.agents.pricing import has_price, worst_call
from fairtrial.runner.config.options import Settings
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.spec import SIMULATED
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.judges import MAX_INPUT_CHARACTERS, require_reachable
from fairtrial.runner.verifiers.question import Question
from fairtrial.suites.task import Problem
from fairtrial.text import count, dollars

# Is shown the plan before any model is called, and raises to stop there.
Confirm = Callable[[str], None]

# Room for fairtrial's own part of a prompt.
INSTRUCTION_CHARACTERS = 2000


def longest_prompt(question: Question) -> int:
    return INSTRUCTION_CHARACTERS + len(question.text) + MAX_INPUT_CHARACTERS * len(question.inputs)


def judge_calls(problems: Iterable[Problem], settings: Settings) -> Mapping[tuple[str, int], int]:
    """The calls that one session of each task makes, counted by model and longest prompt."""
    questions = (Question.model_validate(judge) for each in problems for judge in each.key.judges)
    return Counter(
        (model, longest_prompt(question))
        for question in questions
        if (model := question.trusted_model or settings.judge_model) and model != SIMULATED
    )


def describe_calls(calls: int, model: str, characters: int, settings: Settings) -> str:
    each = worst_call(model, characters, settings)
    price = f"no price is known for {model}" if each.cost is None else dollars(calls * each.cost)
    lines = [
        f"At most {count(calls, 'call')} to {model}.",
        f"Worst case: {count(calls * each.tokens, 'token')}; {price}.",
    ]
    if settings.max_cost is not None:
        lines.append(f"It stops at {dollars(settings.max_cost)} (--max-cost).")
    return "\n  ".join(["plan", *lines])


def standalone_budget(model: str | None, settings: Settings) -> Budget:
    """Raises InputError if the model lacks its key, or the price that `--max-cost` needs."""
    if model:
        require_reachable(model, settings)
        if settings.max_cost is not None and not has_price(model, settings):
            raise InputError(f'--max-cost: {model} has no price; give one in [prices."{model}"]')
    account = _CappedAccount(settings.requests_per_minute, settings.max_cost)
    return Budget(SessionKey("", "", 0), account, 1, max_tokens=None, timeout=settings.timeout)


class _CappedAccount(RunAccount):
    """Outside a run, no driver is there to say why the calls have stopped."""

    def admit(self) -> None:
        try:
            super().admit()
        except RunStopped:
            raise RunStopped(f"stopped by --max-cost, at {dollars(self.cost or 0)}") from None
