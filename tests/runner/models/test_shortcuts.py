"""What is done to save CPU changes nothing that a server or the loop sees."""

import random

import pytest
from agent_sessions import FINISH
from mock_model import Say

from fairtrial.runner.models import remote
from fairtrial.runner.models.library import models, openai_models, transport
from fairtrial.runner.models.pool import Pool


def random_script():
    numbers = random.Random(0)

    def words():
        return "".join(numbers.choices(["a", " ", "\n", '"', "é", "\\", "name"], k=40))

    def reply():
        calls = [("look", {"snake_case": words(), "none": None})] * numbers.randint(1, 2)
        return Say(words(), calls, thoughts=[words(), words()])

    return [*(reply() for _ in range(3)), FINISH]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("openai/gpt-6.2-sol", {"api": "responses"}),
        ("openai/deepseek-v4", {}),
        ("openrouter/anthropic/claude-opus-5.6", {}),
        ("anthropic/claude-opus-5-6", {}),
        ("google/gemini-4-argon", {}),
        ("vertex/gemini-4-argon", {}),
    ],
)
def test_the_requests_are_those_that_the_sdk_would_send_alone(talk, monkeypatch, name, table):
    quick = talk(name, random_script(), **table)
    monkeypatch.setattr(remote, "_clients", Pool())
    monkeypatch.setattr(models, "skip_gemini_checks", lambda *_: None)
    monkeypatch.setattr(openai_models, "skip_openai_checks", lambda *_: None)
    monkeypatch.setattr(transport, "coalesced", lambda events: b"".join(raw for raw, _ in events))
    plain = talk(name, random_script(), **table)
    assert quick.ending.stop == "finished"
    assert [request.body for request in quick.requests] == [each.body for each in plain.requests]
