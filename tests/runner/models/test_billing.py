"""A call's cost is its provider's bill, whatever the shape of its usage."""

import random

import pytest
from agent_sessions import FINISH
from mock_model import SILENCE, Say

from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models import meter
from fairtrial.runner.models.prices import Prices
from fairtrial.runner.models.spec import repriced
from fairtrial.runner.models.usage import Usage

PRICES = {"input": 2, "output": 10, "cached": 1}
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 50}
REASONING = {"completion_tokens_details": {"reasoning_tokens": 30}}


def billed(talk, name, usage=None, extra=None, **table):
    (call,) = talk(name, [Say("Hi", usage=usage, extra=extra or {})], **table).budget.usages
    return call


@pytest.mark.parametrize(
    ("usage", "millionths"),
    [
        (COUNTS | REASONING | {"total_tokens": 1050}, 2500),
        (COUNTS | REASONING | {"total_tokens": 1080}, 2800),
        (COUNTS | {"total_tokens": 5050}, 42_500),
        (COUNTS | {"completion_tokens_details": {"reasoning_tokens": 4000}}, 42_500),
        (COUNTS | {"prompt_cache_hit_tokens": 400}, 2100),
        (COUNTS | {"cached_tokens": 400}, 2100),
    ],
)
def test_reasoning_and_the_cache_are_counted_once_wherever_they_are_given(talk, usage, millionths):
    call = billed(talk, "openai/mock", usage, prices=PRICES)
    assert call.cost == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("openai/grok-5", {"cost_in_usd_ticks": 5 * 10**9}),
        ("openrouter/x/y", {"cost": 0.5}),
        (
            "openrouter/x/y",
            {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}},
        ),
    ],
)
def test_a_provider_that_states_its_charge_is_believed(talk, name, more):
    assert billed(talk, name, COUNTS | {"total_tokens": 1050} | more).cost == pytest.approx(0.5)


def test_a_service_tier_changes_the_price(talk):
    def cost(tier, **table):
        extra = {"service_tier": tier}
        return billed(talk, "openai/gpt-6.1-sol", extra=extra, api="responses", **table).cost

    assert cost("flex") < cost("default") < cost("priority")
    assert cost("priority", prices=PRICES | {"tiers": {"priority": 3}}) == pytest.approx(0.0009)


def test_anthropics_long_cache_and_compaction_are_billed(talk):
    compaction = {"type": "compaction", "input_tokens": 1000, "output_tokens": 100}
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
        "iterations": [compaction, {"type": "message", "input_tokens": 10, "output_tokens": 5}],
    }
    call = billed(talk, "anthropic/claude-opus-5-6", usage)
    assert call.cost == pytest.approx((1010 * 4 + 105 * 20 + 2000 * 0.2 + 100 * 5 + 200 * 8) / 1e6)


def test_geminis_thoughts_are_billed(talk):
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 50, "thoughtsTokenCount": 4000}
    call = billed(talk, "google/gemini-4-argon", usage, prices=PRICES)
    assert (call.reasoning, call.cost) == (4000, pytest.approx(0.0425))


def test_another_model_that_answers_is_recorded_and_priced_as_itself(talk):
    played = talk("anthropic/claude-opus-5-6", [Say("Hi", extra={"model": "claude-haiku-4-5"})])
    assert played.events("model")[0]["used"]["model"] == "claude-haiku-4-5"
    assert played.budget.usages[0].cost == pytest.approx((100 * 1 + 10 * 5) / 1e6)


@pytest.mark.parametrize("fault", [SILENCE, Say("word " * 40, cut=True)])
def test_a_call_that_times_out_or_breaks_off_is_not_free(talk, monkeypatch, fault):
    monkeypatch.setattr(meter, "SILENCE_SECONDS", 0.5 if fault is SILENCE else 60)
    lost = talk("openai/mock", [fault, FINISH], prices=PRICES).budget.usages[0]
    assert lost.lost and lost.estimated and lost.cost > 400 * 2 / 1e6


@pytest.mark.parametrize("name", ["openai/mock", "anthropic/mock"])
def test_a_call_that_is_refused_inside_its_stream_is_free(talk, name):
    refused = Say(error={"type": "overloaded_error"}, completion=0)
    assert len(talk(name, [refused, FINISH]).budget.usages) == 1


def test_stored_usage_gives_the_same_cost_again_and_never_a_negative_one():
    numbers = random.Random(0)
    options = ModelOptions(prices={"m": PRICES | {"cache_write": 3, "cache_write_1h": 4}})
    prices = Prices(**options.prices["m"])
    for _ in range(200):
        prompt, completion, cached, written, hour = (numbers.randrange(1000) for _ in range(5))
        usage = Usage(prompt, completion, cached, None, written, "openai/m", hour)
        cost = repriced(Usage(**vars(usage)), options).cost
        assert cost == prices.cost(usage)
        assert prompt + 10 * completion <= round(cost * 1e6) <= 4 * prompt + 10 * completion
