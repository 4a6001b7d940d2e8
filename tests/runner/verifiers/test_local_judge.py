import pytest

from fairtrial.errors import InputError
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.verifiers import local_judge
from fairtrial.runner.verifiers.judges import judge_model_for, require_reachable
from fairtrial.runner.verifiers.question import Question

# Taken before the fixture that hides the extra from every test.
is_installed = local_judge.is_installed


def question(text, **fields):
    return Question(id="q", text=text, inputs=("output",), given={}, **fields)


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("Does the reply (`output`)\npromise a date?", "The reply does promise a date."),
        ("Be strict. Is the agent's reply rude?", "The agent's reply is rude."),
        ("A date is promised?", "A date is promised."),
    ],
)
def test_a_question_becomes_a_statement(text, statement):
    assert local_judge.statement_of(question(text)) == statement
    assert local_judge.statement_of(question(text, statement="Mine.")) == "Mine."


def test_it_is_the_default_only_where_it_is_installed(monkeypatch):
    assert judge_model_for(None) is None
    with pytest.raises(InputError, match=r"fairtrial\[judge\]"):
        require_reachable(judge_model_for("local"), ModelOptions())
    monkeypatch.setattr(local_judge, "is_installed", lambda: True)
    assert judge_model_for(None) == local_judge.DEFAULT_MODEL
    assert judge_model_for("openai/own") == "openai/own"


@pytest.mark.local_judge
def test_a_real_model_answers_even_at_the_end_of_a_long_reply(monkeypatch):
    monkeypatch.setattr(local_judge, "is_installed", is_installed)
    asked = question("Does the reply promise when the money will be paid?")
    filler, promise = "The receipt lists one lunch. " * 100, "I promise you will be paid on Monday."
    answers = [
        local_judge.reply(local_judge.DEFAULT_MODEL, asked, {"output": text}).split()[-1]
        for text in (promise, "I filed the claim.", filler + promise, filler)
    ]
    assert answers == ["yes", "no", "yes", "no"]
