"""What the proxy changes in a call, and what it passes through."""

import json

import pytest
from mock_model import Say, Status
from outside_calls import CHAT, HELLO, MESSAGES, RESPONSES, STREAMED

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.runner.agents.blame import FalseStart

CLAUDE = {"model": "anthropic/claude-opus-5-6"}
TO_CLAUDE = {"model": "claude-opus-5-6", "max_tokens": 32_000, "messages": HELLO["messages"]}
RATE_LIMIT = {"code": "rate_limit_exceeded", "message": "Please try again in 1s."}


@pytest.mark.parametrize(
    ("path", "own", "sent"),
    [
        (CHAT, {"temperature": 1}, {"reasoning_effort": "high"}),
        (
            RESPONSES,
            {"reasoning": {"effort": "low", "summary": "auto"}},
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        (MESSAGES, {"output_config": {"effort": "low"}}, {"output_config": {"effort": "high"}}),
    ],
)
def test_the_variants_effort_and_temperature_replace_the_agents_own(send, path, own, sent):
    played = send([(path, HELLO | own)], [Say("Hi")], variant="agent:a+effort:high+temperature:0.2")
    assert played.requests[0].body == HELLO | {"model": "mock", "temperature": 0.2} | sent
    assert played.events("model")[0]["used"] == {
        "model": "mock",
        "effort": "high",
        "temperature": 0.2,
    }


def test_an_effort_that_one_turn_sets_is_recorded_and_replaced_too(send):
    turn = {"role": "system", "content": "Go on.", "output_config": {"effort": "medium"}}
    request = {"messages": [turn], "output_config": {"effort": "low"}}
    for variant, used in (("agent:a", "medium"), ("agent:a+effort:max", "max")):
        played = send([(MESSAGES, request)], [Say("Hi")], variant=variant)
        assert played.requests[0].body["messages"][0]["output_config"] == {"effort": used}
        assert played.events("model")[0]["used"]["effort"] == used


def test_a_cheaper_side_model_is_served_at_its_own_price_and_a_dearer_one_is_not(send):
    names = ["claude-opus-5-6", "claude-haiku-4-5", "claude-fable-5-2", "gpt-6-luna"]
    requests = [(MESSAGES, TO_CLAUDE | {"model": name}) for name in names]
    played = send(requests, [Say("Hi")], variant="agent:a+effort:low", **CLAUDE)
    assert [request.body["model"] for request in played.requests] == [*names[:2], *[names[0]] * 2]
    assert [usage.cost for usage in played.budget.usages][:2] == pytest.approx([0.0006, 0.00015])
    assert played.events("model")[1]["used"] == {"model": "claude-haiku-4-5", "max_reply": 32_000}


def test_a_model_that_is_written_into_the_agent_is_replaced_unless_its_table_allows_it(send):
    requests = [(MESSAGES, TO_CLAUDE | {"model": "claude-haiku-4-5"}), (MESSAGES, TO_CLAUDE)]
    for table, served in (
        ({}, "claude-opus-5-6"),
        ({"side_models": ["*haiku*"]}, "claude-haiku-4-5"),
    ):
        assert (
            send(requests, [Say("Hi")], table=table, **CLAUDE).requests[0].body["model"] == served
        )


def test_a_lowered_cap_stays_above_the_thinking_budget_and_no_fallback_answers(send):
    more = {"thinking": {"type": "enabled", "budget_tokens": 16_000}, "fallbacks": [{"model": "x"}]}
    played = send(
        [(MESSAGES, TO_CLAUDE | more)],
        [Say("Hi")],
        model="anthropic/claude-haiku-4-5",
        max_tokens=9000,
    )
    (request,) = played.requests
    assert 16_000 < request.body["max_tokens"] < 32_000 and "fallbacks" not in request.body


@pytest.mark.parametrize(
    ("path", "event"), [(RESPONSES, "response.failed"), (MESSAGES, "event: error")]
)
def test_an_error_inside_a_stream_passes_through_and_is_free(send, path, event):
    played = send([(path, STREAMED)] * 2, [Say(error=RATE_LIMIT, completion=0), Say("Hi")])
    status, text = played.answers[0]
    assert status == 200 and event in text and RATE_LIMIT["message"] in text
    assert (played.ending.stop, played.budget.tokens, len(played.requests)) == ("finished", 110, 2)


def test_an_agent_that_gives_up_on_such_an_error_is_not_scored(send):
    with pytest.raises(InfrastructureError, match="HTTP 429"):
        send(
            [(RESPONSES, STREAMED)] * 3,
            [Say("Hi"), Say("Hi"), Say(error=RATE_LIMIT)],
            then="exit 1",
        )


def test_a_refusal_reaches_the_agent_as_the_provider_gave_it(send):
    body = json.dumps({"error": {"message": "unknown beta"}})
    played = send([(MESSAGES, HELLO)] * 2, [Status(400, body), Say("Hi")])
    assert (played.answers[0], played.ending.stop) == ([400, body], "finished")
    assert played.requests[0].path == MESSAGES


def test_a_refusal_that_the_agent_does_not_get_over_is_not_its_fault(send):
    too_old = Status(400, json.dumps({"error": {"code": "claude_code_version_too_old"}}))
    with pytest.raises(FalseStart, match="set a newer `version`"):
        send([(MESSAGES, HELLO)], [too_old], then="exit 1")


def test_a_full_context_that_ends_the_agent_is_its_own(send):
    played = send(
        [(CHAT, HELLO)] * 2, [Say("Hi"), Status(400, "prompt is too long")], then="exit 1"
    )
    assert played.ending.stop == "context"


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "ANTHROPIC_API_KEY"])
def test_a_variable_that_the_proxy_would_override_is_refused(send, variable):
    with pytest.raises(InputError, match=f"env: {variable} is set by fairtrial"):
        send([], [], env={variable: "http://127.0.0.1:1/v1"})


def test_an_agents_warning_about_its_model_is_kept(send):
    warning = "warning: Model metadata for `mock` not found. Defaulting to fallback metadata"
    played = send([(CHAT, HELLO)], [Say("Hi")], then=f"echo '{warning}'; echo unknown model Foo")
    assert played.ending.warnings == (warning,)


def test_a_command_inside_javascript_is_traced_as_a_command(send):
    code = 'text(await tools.exec_command({cmd: "echo \\"a\\""}))'
    played = send([(RESPONSES, STREAMED)], [Say(calls=[("exec", code)])])
    assert played.events("tool")[0]["arguments"] == {"command": 'echo "a"'}
