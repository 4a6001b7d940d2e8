"""Faults and finish reasons, in each provider's own words."""

import json
import pickle

import pytest
from agent_sessions import FINISH
from mock_model import Say, Status

from fairtrial.errors import InfrastructureError
from fairtrial.runner.agents.blame import FalseStart, NoRoom
from fairtrial.runner.models.faults import Fault

LOOK = Say(calls=[("look", {})])
CHAT, CLAUDE, GEMINI = "openai/mock", "anthropic/claude-opus-5-6", "google/gemini-4-argon"
BEDROCK = "bedrock/global.anthropic.claude-opus-5-6"
RESPONSES = {"name": "openai/gpt-6.2-sol", "api": "responses"}
TOO_LARGE = "Request too large for gpt-6 in organization o on tokens per min (TPM): Limit 30000"


def error(status, message, **headers):
    return Status(status, json.dumps({"error": {"message": message}}), headers)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Input is too long for requested model."),
        (400, "Invalid request: Your request exceeded model token limit: 262144"),
        (400, "Please reduce the length of the messages or completion."),
        (400, "Prompt exceeds max length"),
        (400, "prompt is too long: 1000312 tokens > 1000000 maximum"),
        (400, "The input token count (2000000) exceeds the maximum number of tokens allowed"),
        (400, "Your input exceeds the context window of this model."),
        (500, "the request exceeds the available context size"),
    ],
)
def test_a_full_context_is_recognised_in_anyones_words(talk, status, words):
    assert talk(CHAT, [LOOK, error(status, words)]).ending.stop == "context"


@pytest.mark.parametrize(
    ("name", "words"), [(BEDROCK, "Input is too long"), (GEMINI, "context size")]
)
def test_it_is_recognised_through_the_other_sdks_too(talk, name, words):
    body = json.dumps({"message": words})
    fault = Status(400, body, {"x-amzn-errortype": "ValidationException"})
    assert talk(name, [LOOK, fault]).ending.stop == "context"


def test_a_first_prompt_that_does_not_fit_was_no_fair_run(talk):
    with pytest.raises(NoRoom, match="its first prompt does not fit m: HTTP 400"):
        talk(CHAT, [error(400, "prompt is too long")])


@pytest.mark.parametrize(
    "passing",
    [
        error(401, "no"),
        error(404, "no"),
        error(402, "in-flight requests hold your credits", **{"retry-after": "0"}),
        Say("I will", error={"code": 502, "message": "the upstream went away"}),
        Say("I will", finish="insufficient_system_resource"),
        Say("", finish="something_new"),
    ],
)
def test_a_passing_fault_leaves_the_session_whole(talk, passing):
    played = talk(CHAT, [LOOK, passing, FINISH])
    assert (played.ending.stop, played.budget.steps) == ("finished", 2)


@pytest.mark.parametrize("name", [GEMINI, BEDROCK])
def test_no_sdk_retries_behind_the_meters_back(talk, name):
    played = talk(name, [Status(503), Status(429), FINISH])
    assert len(played.requests) == played.budget.account.admitted == 3


@pytest.mark.parametrize(
    "lasting",
    [error(429, TOO_LARGE), error(400, "anything else")],
)
def test_a_refused_second_call_is_a_false_start_and_a_later_one_an_outage(talk, lasting):
    with pytest.raises(FalseStart):
        talk(CHAT, [LOOK, lasting])
    with pytest.raises(InfrastructureError) as raised:
        talk(CHAT, [LOOK, LOOK, lasting])
    assert not isinstance(raised.value, FalseStart)


@pytest.mark.parametrize(
    ("status", "body", "kind", "seconds"),
    [
        (429, '{"details": [{"retryDelay": "37s"}]}', "transient", 37),
        (429, "Rate limit reached. Please try again in 1m2.5s.", "transient", 62.5),
        (429, "Please try again in 250ms.", "transient", 0.25),
        (429, "Please retry after 6 seconds.", "transient", 6),
        (429, '{"code": "insufficient_quota"}', "fatal", None),
        (400, "Your credit balance is too low", "fatal", None),
        (400, "API key not valid. Please pass a valid API key.", "fatal", None),
        (402, "Insufficient credits", "fatal", None),
        (413, TOO_LARGE, "rejected", None),
        (400, '{"code": "content_filter"}', "refusal", None),
    ],
)
def test_a_fault_says_what_kind_it_is_and_how_long_to_wait(status, body, kind, seconds):
    fault = pickle.loads(pickle.dumps(Fault(status, body)))
    assert (fault.kind, fault.retry_after) == (kind, seconds)


CUT = [
    ({"name": CHAT}, "length"),
    (RESPONSES, "max_output_tokens"),
    ({"name": CLAUDE}, "max_tokens"),
    ({"name": GEMINI}, "MAX_TOKENS"),
    ({"name": BEDROCK}, "max_tokens"),
]


@pytest.mark.parametrize(("table", "word"), CUT)
@pytest.mark.parametrize("variant", ["baseline", "baseline+nudge"])
def test_a_reply_that_is_cut_off_is_asked_for_again_by_every_variant(talk, table, word, variant):
    cut = Say(thoughts=["Hm."], finish=word)
    played = talk(script=[cut, FINISH], variant=variant, **table)
    assert (played.ending.stop, played.trace.guards) == ("finished", {})
    assert [event["finish"] for event in played.events("model")] == ["length", "tool_calls"]
    assert talk(script=[cut], variant=variant, **table).ending.stop == "length"


@pytest.mark.parametrize(("table", "word"), CUT[:3])
def test_a_tool_call_that_is_cut_off_is_not_run(talk, table, word):
    cut = Say(calls=[("shell", '{"command": "rm -rf /testbed/bu')], finish=word)
    played = talk(script=[cut, FINISH], **table)
    assert [event["name"] for event in played.events("tool")] == ["finish"]
    assert "cut off" in json.dumps(played.requests[1].body)


@pytest.mark.parametrize(
    ("table", "word", "stop"),
    [
        ({"name": CHAT}, "content_filter", "refusal"),
        (RESPONSES, "content_filter", "refusal"),
        ({"name": CLAUDE}, "refusal", "refusal"),
        ({"name": GEMINI}, "SAFETY", "refusal"),
        ({"name": CLAUDE}, "model_context_window_exceeded", "context"),
        ({"name": CLAUDE}, "pause_turn", "finished"),
        ({"name": GEMINI}, "MALFORMED_FUNCTION_CALL", "finished"),
    ],
)
def test_other_finish_reasons_are_no_silence_to_be_nudged(talk, table, word, stop):
    played = talk(script=[Say("So", finish=word), FINISH], variant="baseline+nudge", **table)
    assert (played.ending.stop, played.trace.guards) == (stop, {})
