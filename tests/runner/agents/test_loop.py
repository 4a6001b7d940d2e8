"""The built-in agent's tools, limits and model calls, against a server on loopback."""

import gzip
import json
import random
import subprocess
import sys
import time
import tracemalloc

import pytest
from agent_sessions import FINISH, NOT_SCORED, CountingAccount, call, play, play_script, shell
from mock_model import SILENCE, MockModel, Say, Status

from fairtrial.errors import InfrastructureError, RunStopped
from fairtrial.runner.models import http_call, meter
from fairtrial.runner.models.usage import Usage
from fairtrial.suites.task import Task

both_providers = pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])


@pytest.fixture
def sandbox(sandbox_with, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0)
    return sandbox_with({"a b.txt": "one\r\ntwo\r\ntwo\r\n"})


@both_providers
def test_tools_act_in_the_sandbox_and_every_step_is_traced(sandbox, model):
    script = [
        call("write", path="new/é.txt", content="x = 1\n"),
        call("edit", path="a b.txt", old="one\ntwo", new="1\n2"),
        call("search", pattern="x = [0-9]"),
        shell("echo oops; exit 3"),
        FINISH,
    ]
    played = play_script("baseline", sandbox, script, model=model)
    assert (played.ending.stop, played.ending.output, played.budget.steps) == (
        "finished",
        "Done.",
        5,
    )
    assert sandbox.read("a b.txt") == b"1\r\n2\r\ntwo\r\n"
    assert [(event["output"], event["ok"]) for event in played.events("tool")[2:4]] == [
        ("./new/é.txt:1:x = 1\n", True),
        ("oops\n\n[exit status 3]", False),
    ]
    assert "exit status 3" in played.shown


@both_providers
def test_cached_tokens_are_counted_once_and_priced(sandbox, model):
    prices = {model: {"input": 2, "output": 10, "cached": 1}}
    script = [Say("Hello", prompt=1000, cached=400, completion=50)]
    played = play_script("baseline", sandbox, script, model=model, prices=prices)
    assert played.budget.usages == [Usage(1000, 50, 400, pytest.approx(0.0021), model=model)]


def test_unreported_usage_is_unknown_yet_still_meets_the_token_limit(sandbox):
    script = [Say(calls=[("shell", {"command": "true"})], prompt=None)]
    played = play_script("baseline", sandbox, script, max_tokens=3000)
    assert played.ending.stop == "tokens" and set(played.budget.usages) == {Usage(None, None)}


def test_a_long_file_is_read_in_pages(sandbox):
    sandbox.exec("seq 450 >long")
    script = [call("read", path="long"), call("read", path="long", start=401), FINISH]
    first, second, _ = (
        e["output"] for e in play_script("baseline", sandbox, script).events("tool")
    )
    assert first.endswith("400\n[the file goes on: read with start=401]")
    assert second.split() == [str(n) for n in range(401, 451)]


def test_no_call_however_malformed_crashes_the_loop_or_spoils_the_history(sandbox):
    choose = random.Random(0).choice
    values = [
        None,
        -1,
        10**30,
        True,
        [],
        {},
        "",
        "\0",
        "\ud800",
        "-n",
        "'",
        "two",
        ".",
        "a b.txt",
        "x" * 300,
    ]
    keys = ["path", "start", "content", "old", "new", "pattern", "command"]
    names = ["read", "write", "edit", "search", "shell", "no such tool", ""]

    def arguments():
        sound = {key: choose(values) for key in keys}
        return choose([sound, sound, sound, sound, "{", "[]", "null", "[" * 5000, '{"start": NaN}'])

    script = [Say(calls=[(choose(names), arguments()) for _ in range(70)]) for _ in range(4)]
    played = play_script("full+check", sandbox, [*script, FINISH])
    assert played.ending.stop == "finished"
    history = played.requests[-1].body["messages"]
    calls = [call for message in history for call in message.get("tool_calls", ())]
    assert [c["id"] for c in calls] == [m["tool_call_id"] for m in history if m["role"] == "tool"]
    assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in calls)
    json.dumps([history, played.trace.events], ensure_ascii=False, allow_nan=False).encode()


def test_arguments_too_deep_for_a_trace_are_malformed(sandbox):
    deep = '{"command": "true", "x": ' + "[" * 200 + "]" * 200 + "}"
    played = play_script("baseline", sandbox, [Say(calls=[("shell", deep)]), FINISH])
    event = played.events("tool")[0]
    assert (event["arguments"], event["ok"]) == ({}, False)


@both_providers
def test_only_the_start_of_an_error_is_read(sandbox, model):
    # The rest never comes, so waiting for it would take the whole session.
    endless = Status(400, "prompt is too long" + " " * 2**17, {"content-length": str(2**30)})
    assert (
        play_script("baseline", sandbox, [shell(":"), endless], model=model).ending.stop
        == "context"
    )


def test_anthropic_gets_alternating_turns_cache_marks_and_its_own_thinking_back(sandbox):
    script = [Say(calls=[("shell", {"command": "true"})], thoughts=["hm"]), Say(""), FINISH]
    request = play_script("full", sandbox, script, model="anthropic/mock").requests[-1]
    turns = request.body["messages"]
    assert request.api == "messages"
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 2 + ["user"]
    assert [block["type"] for block in turns[1]["content"]] == ["thinking", "tool_use"]
    assert turns[3]["content"][0]["text"]
    assert (
        json.dumps(turns).count("cache_control") == 1
        and "cache_control" in turns[-1]["content"][-1]
    )


def test_each_followup_is_sent_once_the_one_before_is_finished(sandbox):
    task = Task(id="task", statement="First.", followups=("Second.", "Third."))
    played = play_script(
        "full", sandbox, [FINISH, Say(calls=[("finish", {})] * 2), FINISH], task=task
    )
    assert [r.body["messages"][-1]["content"] for r in played.requests[1:]] == ["Second.", "Third."]
    assert [event["text"] for event in played.events("task")] == ["Second.", "Third."]


@pytest.mark.parametrize(
    ("command", "limit", "stop", "steps"),
    [
        ("true", {"max_steps": 3}, "steps", 3),
        ("true", {"max_tokens": 2400}, "tokens", 2),
        ("sleep 60", {"timeout": 2}, "time", 1),
    ],
)
def test_a_limit_ends_the_session_without_an_error(sandbox, command, limit, stop, steps):
    play_script("baseline", sandbox, [FINISH])  # The SDK's import is no part of the limit.
    script = [Say(calls=[("shell", {"command": command})], prompt=1000)]
    played = play_script("baseline", sandbox, script, **limit)
    assert (played.ending.stop, played.budget.steps) == (stop, steps)


def test_every_attempt_asks_the_account_which_can_stop_the_run(sandbox):
    account = CountingAccount(stop_after=3)
    with pytest.raises(RunStopped):
        play_script("baseline", sandbox, [Status(429), shell("true")], account=account)
    assert len(account.charged) == 2


PASSING_FAULTS = [
    Status(429),
    Status(500),
    Status(529),
    Say("cut", cut=True),
    Status(200, "<html>Gateway</html>"),
    Status(200, '{"error": {"type": "overloaded_error"}}'),
]


@pytest.mark.parametrize("fault", [*PASSING_FAULTS, SILENCE])
def test_a_passing_fault_is_retried_and_costs_the_agent_nothing(sandbox, monkeypatch, fault):
    monkeypatch.setattr(meter, "SILENCE_SECONDS", 0.5 if fault is SILENCE else 60)
    played = play_script("baseline", sandbox, [fault, FINISH])
    served = [usage.tokens for usage in played.budget.usages if not usage.lost]
    assert (played.ending.stop, played.budget.steps, served) == ("finished", 1, [110])


@both_providers
@pytest.mark.parametrize(
    "fault", [*PASSING_FAULTS, Status(401), Status(404), Status(400, "credit balance is too low")]
)
def test_a_lasting_fault_is_the_providers(sandbox, model, fault):
    with pytest.raises(NOT_SCORED, match=model):
        play_script("baseline", sandbox, [shell("true"), fault], model=model)


def test_a_server_that_says_nothing_all_session_is_an_outage(sandbox, monkeypatch):
    play_script("baseline", sandbox, [FINISH])
    monkeypatch.setattr(meter, "SILENCE_SECONDS", 0.2)
    with pytest.raises(NOT_SCORED, match="no answer"):
        play_script("baseline", sandbox, [SILENCE], timeout=1)


def test_a_silence_late_in_a_session_is_not_the_agents_time(sandbox):
    script = [shell("sleep 1"), SILENCE, shell("true"), FINISH]
    assert play_script("baseline", sandbox, script, timeout=4).ending.stop == "finished"


def test_time_that_runs_out_during_a_call_that_is_answered_is_the_agents(sandbox):
    def slow(request):
        time.sleep(1.5)
        return shell("true")

    assert play_script("baseline", sandbox, slow, timeout=4).ending.stop == "time"


def test_a_server_that_is_not_there_is_an_outage(sandbox):
    with MockModel([FINISH]) as gone:
        pass
    with pytest.raises(NOT_SCORED, match="no connection"):
        play("baseline", sandbox, model="openai/mock", base_url=gone.url)


@pytest.mark.parametrize(
    ("fault", "stop"),
    [
        (Status(403, "flagged by moderation"), "refusal"),
        (Status(400, "the request exceeds the available context size"), "context"),
    ],
)
def test_a_refusal_or_a_full_context_is_the_agents(sandbox, fault, stop):
    played = play_script("baseline", sandbox, [shell("true"), fault])
    assert (played.ending.stop, played.budget.tokens) == (stop, 110)


@pytest.mark.parametrize(
    "fault",
    [
        Status(400, "invalid prompt"),
        Status(500, "failed to parse the model's output"),
        Status(413),
        Say("x" * 5000),
    ],
)
def test_a_fault_that_is_not_recognised_is_never_the_agents(sandbox, monkeypatch, fault):
    monkeypatch.setattr(http_call, "MAX_STREAM_BYTES", 4000)
    with pytest.raises(NOT_SCORED, match="openai/mock: HTTP"):
        play_script("baseline", sandbox, [shell("true"), shell("true"), fault])


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, 0),
    ],
)
def test_retries_wait_as_long_as_the_server_asks(sandbox, headers, seconds):
    played = play_script("baseline", sandbox, [Status(429, headers=headers), FINISH])
    assert played.budget.account.pauses == [0, seconds]


@both_providers
def test_a_compressed_error_is_named_and_not_unpacked_whole(sandbox, model):
    packed = gzip.compress(b"no such key" + b" " * 2**26)
    play_script("baseline", sandbox, [FINISH], model=model)
    tracemalloc.start()
    try:
        with pytest.raises(InfrastructureError, match="HTTP 401: no such key"):
            error = Status(401, packed, {"content-encoding": "gzip"})
            play_script("baseline", sandbox, [error], model=model)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_variants_without_a_real_model_import_no_sdk():
    code = (
        "import sys; from fairtrial.runner.commands.request import Request;"
        "Request.of(model='sim', variants=('all', 'gold', 'agent:a'),"
        " agents={'a': {'command': 'true'}}).lineup;"
        "print({'openai', 'anthropic', 'httpx2', 'genai_prices', 'pydantic_ai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "fault",
    [
        Status(429, "Too many tokens, please wait before trying again"),
        Status(400, "max_completion_tokens is too large: the maximum context length is 4096"),
    ],
)
def test_a_throttle_or_a_small_server_is_not_taken_for_a_full_context(sandbox, fault):
    with pytest.raises(NOT_SCORED):
        play_script("full", sandbox, [fault])
