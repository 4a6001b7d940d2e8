"""Each provider's API, against a server that refuses what the real one refuses."""

import json

import pytest
from agent_sessions import FINISH, play
from mock_model import MockModel, Say, Status
from pydantic import TypeAdapter

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.agents.blame import FalseStart
from fairtrial.runner.commands.request import Request
from fairtrial.runner.config.loading import stored_options
from fairtrial.runner.models.library.history import RawReply
from fairtrial.runner.models.remote import RemoteModel
from fairtrial.runner.models.spec import model_spec

# No such tool exists, so these calls need no sandbox.
THINKING = Say("I will look.", [("look", {"at": "a"}), ("look", {})], thoughts=["First.", "Then."])
RESPONSES = {"api": "responses"}
MODELS = [
    ("openai/gpt-6.2-sol", RESPONSES),
    ("openai/gpt-9-unheard-of", RESPONSES),
    ("azure/gpt-6.2-sol", {}),
    ("anthropic/claude-opus-5-6", {}),
    ("anthropic/claude-opus-9", {}),
    ("google/gemini-4-argon", {}),
    ("vertex/gemini-4-argon", {}),
    ("openrouter/anthropic/claude-opus-5.6", {}),
    ("bedrock/global.anthropic.claude-opus-5-6", {}),
    ("openai/deepseek-v4", {}),
    ("openai/kimi-k3", {}),
    ("openai/gemini-4-argon", {}),
    ("openai/some-lab/routed", {}),
]


def spec(name, **options):
    return model_spec(name, Request.of(**options).options.models)


@pytest.mark.parametrize(("name", "table"), MODELS)
def test_replies_go_back_with_their_reasoning_and_the_effort_is_sent(talk, name, table):
    played = talk(name, [THINKING, THINKING, FINISH], "baseline+effort:high", **table)
    assert (played.ending.stop, played.refused) == ("finished", [])
    assert [usage.tokens for usage in played.budget.usages] == [110] * 3
    assert [event["used"]["effort"] for event in played.events("model")] == ["high"] * 3
    assert [event["finish"] for event in played.events("model")] == ["tool_calls"] * 3


@pytest.mark.parametrize(("name", "table"), MODELS[::3])
def test_two_efforts_differ_on_the_wire_in_nothing_else(talk, name, table):
    low, high = (
        json.dumps(talk(name, [FINISH], f"baseline+effort:{level}", **table).requests[0].body)
        for level in ("low", "high")
    )
    assert low != high
    assert low.replace('"low"', '"high"').replace('"LOW"', '"HIGH"') == high


@pytest.mark.parametrize(("name", "table"), [*MODELS[:4], *MODELS[-4:]])
def test_a_server_that_cannot_stream_is_asked_for_whole_replies(talk, name, table):
    played = talk(name, [THINKING, FINISH], stream=False, max_reply=30_000, **table)
    assert played.ending.stop == "finished" and not played.requests[0].body.get("stream")


def test_openais_own_address_means_responses_and_any_other_means_chat():
    assert spec("openai/gpt-6.2-sol").api == "responses"
    assert spec("openai/gpt-6.2-sol", base_url="https://api.openai.com/v1").api == "responses"
    assert spec("openai/gpt-6.2-sol", base_url="http://127.0.0.1:1/v1").api == "chat"


def test_a_gateway_that_needs_responses_says_how_to_choose_it(talk):
    with pytest.raises(FalseStart, match='set api = "responses"'):
        talk("openai/gpt-6.2-sol", [FINISH])


def test_responses_stores_nothing_and_asks_for_encrypted_reasoning(talk):
    body = talk("openai/gpt-9-unheard-of", [FINISH], **RESPONSES).requests[0].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])


def test_claudes_blocks_keep_their_order(talk):
    turn = talk("anthropic/claude-opus-5-6", [THINKING, FINISH]).requests[1].body["messages"][1]
    kinds = [block["type"] for block in turn["content"]]
    assert kinds == ["thinking", "text", "thinking", "tool_use", "tool_use"]


@pytest.mark.parametrize(("name", "table"), [MODELS[n] for n in (0, 3, 5, 9)])
def test_a_compacted_history_is_still_accepted(talk, name, table):
    long = Say("word " * 200, [("look", {"at": "x" * 900})], thoughts=["Hm."])
    played = talk(name, [*[long] * 8, FINISH], "baseline+compact", context=3000, **table)
    assert played.trace.guards["compact"] > 0
    assert (played.ending.stop, played.refused) == ("finished", [])


def test_claude_keeps_the_thinking_that_came_after_an_edit(talk):
    long, short = (Say(text, [("look", {})], thoughts=["Hm."]) for text in ("word " * 1500, "Ok."))
    script = [long, *[short] * 5, FINISH]
    played = talk("anthropic/claude-opus-5-6", script, "baseline+compact", context=2000)
    turns = played.requests[-1].body["messages"][1::2]
    assert [turn["content"][0]["type"] == "thinking" for turn in turns] == [False] * 4 + [True] * 2


def test_think_tags_stay_in_the_text(talk):
    text = "<think>\nHm.\n</think>\n\nI will look."
    played = talk("openai/qwen4", [Say(text, [("look", {})]), FINISH])
    assert played.requests[1].body["messages"][2]["content"] == text


def test_a_stored_reply_is_replayed_like_the_original(talk, monkeypatch):
    original, adapter = RemoteModel.reply, TypeAdapter(RawReply)

    def through_json(*arguments):
        reply = original(*arguments)
        object.__setattr__(reply, "raw", adapter.validate_json(adapter.dump_json(reply.raw)))
        return reply

    monkeypatch.setattr(RemoteModel, "reply", through_json)
    for name, table in MODELS:
        played = talk(name, [THINKING, THINKING, FINISH], **table)
        assert (name, played.ending.stop, played.refused) == (name, "finished", [])
    assert "thinking" in str(talk(MODELS[3][0], [THINKING, FINISH]).requests[1].body["messages"])


def stream_of(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"finish_reason": "stop"}]})
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return Status(200, events, {"content-type": "text/event-stream"})


BARE_CALL = {"function": {"name": "look", "arguments": '{"at": "a"}'}}


@pytest.mark.parametrize(
    "reply",
    [
        stream_of({"tool_calls": [BARE_CALL, BARE_CALL]}),
        stream_of(*({"tool_calls": [BARE_CALL | {"index": 0, "id": name}]} for name in "ab")),
        stream_of({"tool_calls": [{"function": {"name": "look", "arguments": {"at": "a"}}}] * 2}),
        Status(200, json.dumps({"choices": [{"message": {"tool_calls": [BARE_CALL] * 2}}]})),
    ],
)
def test_a_server_that_sends_very_little_is_understood(talk, reply):
    played = talk("openai/mock", [reply, FINISH])
    asked, *answers = played.requests[1].body["messages"][2:]
    assert [json.loads(c["function"]["arguments"]) for c in asked["tool_calls"]] == [
        {"at": "a"}
    ] * 2
    assert [call["id"] for call in asked["tool_calls"]] == [a["tool_call_id"] for a in answers]
    assert len({answer["tool_call_id"] for answer in answers}) == 2


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("mistral-large", "max_tokens"),
        ("deepseek-v4", "max_tokens"),
        ("gpt-4.1", "max_completion_tokens"),
    ],
)
def test_a_cap_on_replies_goes_by_the_name_that_the_server_heeds(talk, name, field):
    body = talk(f"openai/{name}", [FINISH], max_reply=500).requests[0].body
    assert {key: value for key, value in body.items() if key.startswith("max_")} == {field: 500}


def test_without_a_cap_a_reply_may_be_as_long_as_the_model_allows(talk):
    assert "max_reply" not in talk("openai/mock", [FINISH]).events("model")[0]["used"]
    assert talk("anthropic/claude-opus-5-6", [FINISH]).requests[0].body["max_tokens"] == 128_000


def test_every_setting_of_a_table_reaches_its_own_server(monkeypatch):
    monkeypatch.setenv("BIG_KEY", "big-key")
    monkeypatch.setenv("TEAM", "blue")
    with MockModel([FINISH]) as first, MockModel([FINISH]) as second:
        big = {"name": "openai/x", "base_url": first.url, "key_env": "BIG_KEY", "top_p": 0.5}
        big |= {"extra_body": {"top_k": 20}, "headers": {"X-Team": "$TEAM"}, "temperature": 1}
        models = {"big": big, "small": {"name": "openai/x", "base_url": second.url}}
        play("baseline+temperature:0.2", None, model="big", models=models)
        play("baseline+model:small", None, model="big", models=models)
    (to_big,), (to_small,) = first.requests, second.requests
    assert {"temperature": 0.2, "top_p": 0.5, "top_k": 20}.items() <= to_big.body.items()
    assert (to_big.headers["authorization"], to_big.headers["x-team"]) == ("Bearer big-key", "blue")
    assert to_small.headers["authorization"] == "Bearer dummy"
    assert not {"temperature", "top_p", "top_k"} & to_small.body.keys()


def test_a_secret_header_is_neither_stored_nor_part_of_the_variant():
    def request(token):
        table = {"name": "openai/x", "headers": {"X-Api-Key": token}}
        return Request.of(model="m", models={"m": table}, variants="full")

    assert "first" not in json.dumps(stored_options(request("first").options))
    first, second = (request(token).lineup.variants["full"] for token in ("first", "second"))
    assert first.definition == second.definition


@pytest.mark.parametrize(
    ("variant", "table", "message"),
    [
        ("temperature:0.2", {"name": "openai/gpt-6.2-sol"}, "temperature = 0.2 would not reach"),
        ("full", {"name": "anthropic/claude-opus-5-6", "top_p": 0.5}, "top_p = 0.5 would not"),
        ("effort:xhigh", {"name": "google/gemini-4-argon"}, "since high would be sent"),
        ("full", {"name": "anthropic/claude-opus-5-6", "max_reply": 10**6}, "128000 would be"),
        ("effort:hihg", {"name": "openai/x"}, "effort: Input should be 'none', "),
        ("temperature:warm", {"name": "openai/x"}, "temperature: Input should be a valid number"),
        ("full", {"name": "openai/x", "efort": "low"}, "did you mean 'effort'"),
        ("full", {"name": "google/x", "api": "chat"}, "google/ has only gemini"),
        ("full", {"name": "azure/x"}, "set AZURE_OPENAI_ENDPOINT"),
        ("full", {"name": "openai/x", "extra_body": {"model": "y"}}, "`model` is not a setting"),
        ("full", {"name": "openai/x", "prices": {"input": 1}}, "give both input and output"),
        ("full", {}, r"\[models.m\]: expected sim"),
        ("effort:low+model:sim", {}, "effort needs a real model"),
        ("agent:codex", {"name": "bedrock/x"}, "the proxy cannot reach bedrock/"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_an_error(variant, table, message):
    with pytest.raises(InputError, match=message):
        _ = Request.of(variants=variant, model="m", models={"m": table}).lineup


def test_an_older_claude_takes_its_effort_as_a_thinking_budget(talk):
    low, high = (
        talk("anthropic/claude-haiku-4-5", [FINISH], effort=level).events("model")[0]["used"]
        for level in ("low", "high")
    )
    assert low["thinking_budget"] < high["thinking_budget"] < high["max_reply"]


def test_doctor_proves_a_model_with_two_calls():
    script = [Say(calls=[("look_up", {"word": "trial"})], thoughts=["Hm."]), Say("A fair test.")]
    with MockModel(script) as server:
        table = {"name": "anthropic/claude-opus-5-6", "base_url": server.url, "effort": "low"}
        checks = {check.name: check for check in fairtrial.doctor(model="m", models={"m": table})}
    assert server.served == 2 and all(check.ok for check in checks.values())
    assert "effort low" in checks["call 2 sent"].detail
    assert checks["call 1 used"].detail.startswith("100 tokens in")
    assert checks["price"].detail == "$0.001200 in all"


@pytest.mark.parametrize(
    ("script", "cause"), [([Say("No.")], "no tool call"), ([Status(401)], "check OPENAI_API_KEY")]
)
def test_doctor_fails_a_model_that_cannot_be_used(script, cause):
    with MockModel(script) as server:
        checks = fairtrial.doctor(model="openai/mock", base_url=server.url)
    (failed,) = (check for check in checks if check.essential and not check.ok)
    assert cause in failed.detail


def test_the_defaults_suit_real_tasks():
    assert Request.of().options.limits.max_steps == 250
