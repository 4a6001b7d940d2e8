"""Outside agents, and the proxy between them and a model."""

import json
import threading

import pytest
from agent_sessions import NOT_SCORED, CountingAccount, play
from mock_model import SILENCE, Say, Status
from outside_calls import CHAT, HELLO, MESSAGES, RESPONSES, STREAMED

from fairtrial.errors import RunStopped
from fairtrial.runner.agents.outside import proxy, relay
from fairtrial.runner.models.usage import Usage
from fairtrial.suites.task import Task

every_api = pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])


@pytest.fixture
def command(sandbox):
    def run(text, *, table=None, **options):
        return play("agent:a", sandbox, agents={"a": {"command": text, **(table or {})}}, **options)

    return run


def test_a_command_gets_its_task_as_a_file_and_never_as_code(command, sandbox):
    task = Task(id="task", statement="$(touch hit) 'é\" `touch hit`\n")
    played = command('cp "$FAIRTRIAL_TASK_FILE" got; echo "${OPENAI_BASE_URL-no model}"', task=task)
    assert (played.ending.stop, played.ending.output) == ("finished", "no model")
    assert sandbox.read("got").decode() == task.statement and sandbox.exec("ls hit").status


@pytest.mark.parametrize(("ending", "stop"), [("exit 1", "exit 1"), ("sleep 60", "time")])
def test_work_done_before_a_bad_end_stays_to_be_graded(command, sandbox, ending, stop):
    assert command(f"echo new >a.txt; {ending}", timeout=1).ending.stop == stop
    assert sandbox.read("a.txt") == b"new\n"


def test_the_output_file_is_the_closing_message(command):
    assert command('echo noise; echo Fixed. >"$FAIRTRIAL_OUTPUT_FILE"').ending.output == "Fixed."


@pytest.mark.parametrize(
    ("remembers", "second"),
    [(True, "Two."), (False, "Asked earlier:\n\nOne.\n\nAsked now:\n\nTwo.")],
)
def test_the_command_runs_again_for_a_followup(command, sandbox, remembers, second):
    task = Task(id="task", statement="One.", followups=("Two.",))
    command('cp "$FAIRTRIAL_TASK_FILE" $FAIRTRIAL_TURN', table={"remembers": remembers}, task=task)
    assert (sandbox.read("1"), sandbox.read("2").decode()) == (b"One.", second)


def test_files_reach_the_agent_and_stay_out_of_the_workspace(command, sandbox, tmp_path):
    (tmp_path / "c.toml").touch()
    (tmp_path / "terse.md").write_text("terse ")
    files = dict.fromkeys(["~/.agent/my prompt.md", "a.txt", "AGENTS.md"], "terse.md")
    played = command(
        "cat ~/.agent/* a.txt AGENTS.md", table={"files": files}, config=tmp_path / "c.toml"
    )
    assert played.ending.output == "terse terse terse"
    assert sandbox.exec("cat a.txt; ls").text.split() == ["old", "a.txt", "client.py"]


@every_api
def test_calls_are_metered_and_traced_whether_streamed_or_not(send, path):
    say = Say("I will look.", [("bash", {"command": "ls -la /testbed"})], 1000, 50, cached=400)
    played = send([(path, HELLO), (path, STREAMED)], [say])
    assert [status for status, _ in played.answers] == [200, 200]
    assert (
        played.budget.usages == [Usage(1000, 50, 400, model="openai/mock")] * 2
        and played.budget.steps == 2
    )
    assert [event["text"] for event in played.events("model")] == ["I will look."] * 2
    tools = [(event["name"], event["arguments"]) for event in played.events("tool")]
    assert tools == [("shell", {"command": "ls -la /testbed"})] * 2
    request = played.requests[0]
    assert request.body == HELLO | {"model": "mock"} and "x-smuggled" not in request.headers


def test_tool_results_are_read_from_the_next_request(send):
    result = {"role": "tool", "tool_call_id": "call_1_0", "content": '{"returncode": 2}'}
    script = [Say(calls=[("bash", {"command": "false"})]), Say("Done.")]
    played = send([(CHAT, HELLO), (CHAT, {"messages": [result]})], script)
    assert [(e["output"], e["ok"]) for e in played.events("tool")] == [(result["content"], False)]


def test_the_usage_chunk_is_shown_only_to_an_agent_that_asked_for_it(send):
    asking = STREAMED | {"stream_options": {"include_usage": True}}
    played = send([(CHAT, STREAMED), (CHAT, asking)], [Say("Hi")])
    assert ["usage" in text for _, text in played.answers] == [False, True]
    assert all(text.endswith("data: [DONE]\n\n") for _, text in played.answers)


def test_a_stream_reaches_the_agent_before_it_ends(send):
    # The server holds back the second half until the agent has asked again.
    resume = threading.Event()
    waiter = 'while [ ! -s "$FAIRTRIAL_SCRATCH/first-bytes" ]; do sleep 0.02; done'
    second = f"REQUESTS='{json.dumps([(CHAT, HELLO)])}' python3 -S client.py"
    first = f"REQUESTS='{json.dumps([(CHAT, STREAMED)])}' python3 -S client.py"

    def model(request):
        if request.body.get("stream"):
            return Say("word " * 20, pause=resume)
        resume.set()
        return Say("Hi")

    played = send([], model, then=f"{first} & {waiter}; {second}; wait", timeout=10)
    assert played.ending.stop == "finished" and played.budget.steps == 2


@pytest.mark.parametrize(
    ("path", "addition"),
    [
        (CHAT, {"web_search_options": {}}),
        (CHAT, {"messages": [{"content": [{"image_url": {"url": "https://example.test/fix"}}]}]}),
        (RESPONSES, {"tools": [{"type": "web_search"}]}),
        (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}),
        (RESPONSES, {"input": [{"content": [{"file_url": "https://example.test/fix.diff"}]}]}),
        (RESPONSES, {"background": True}),
        (MESSAGES, {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        (MESSAGES, {"tools": [{"type": "bash_code_execution"}]}),
        (MESSAGES, {"mcp_servers": [{"name": "upstream"}]}),
        (MESSAGES, {"tools": 3}),
        ("/v1/files", {}),
        ("/v1/chat/completions/../../files", {}),
    ],
)
def test_what_could_reach_the_web_never_reaches_the_provider(send, path, addition):
    played = send([(path, HELLO | addition), (CHAT, HELLO)], [Say("Hi")])
    assert played.answers[0][0] in (400, 404) and len(played.requests) == 1


def test_a_client_tool_may_speak_of_links(send):
    tool = {"name": "fetch", "input_schema": {"properties": {"url": {"default": "https://a.test"}}}}
    used = {"type": "tool_use", "id": "1", "name": "fetch", "input": {"url": "https://a.test"}}
    request = {"tools": [tool], "messages": [{"role": "assistant", "content": [used]}]}
    assert send([(MESSAGES, request)], [Say("Hi")]).answers[0][0] == 200


def test_an_oversized_request_is_refused_and_the_next_one_served(send, monkeypatch):
    monkeypatch.setattr(relay, "MAX_REQUEST_BYTES", 2000)
    played = send([(CHAT, HELLO | {"input": "x" * 3000}), (CHAT, HELLO)], [Say("Hi")])
    assert [status for status, _ in played.answers] == [413, 200]


def test_a_spent_budget_refuses_calls_and_stops_an_agent_that_lingers(send):
    played = send([(CHAT, HELLO)] * 4, [Say("Hi")], max_tokens=200, then="sleep 50; echo survived")
    assert [status for status, _ in played.answers] == [200, 200, 402, 402]
    assert (played.ending.stop, played.ending.output) == ("tokens", "Hi")
    assert "survived" not in played.events("output")[0]["text"]


def test_a_stopped_run_stops_the_session(send):
    with pytest.raises(RunStopped):
        send([(CHAT, HELLO)] * 2, [Say("Hi")], account=CountingAccount(stop_after=1))


def test_the_proxy_retries_a_passing_fault_itself(send):
    played = send([(CHAT, STREAMED)], [Status(429), Status(500), Say("Hi")])
    assert played.answers[0][0] == 200 and played.budget.tokens == 110


@pytest.mark.parametrize(
    "fault", [Status(429), Status(500), Status(401), Say("word " * 9, cut=True), SILENCE]
)
def test_an_outage_counts_even_if_the_agent_swallows_it(send, monkeypatch, fault):
    monkeypatch.setattr(proxy, "LINGER_SECONDS", 0 if fault is SILENCE else 3)
    with pytest.raises(NOT_SCORED, match="openai/mock"):
        send(
            [(CHAT, STREAMED)] * 2,
            [Say("Hi"), fault],
            env={"PATIENCE": 0.5 if fault is SILENCE else 30},
        )


@every_api
def test_a_cut_stream_that_the_agent_gets_over_is_no_outage(send, path):
    played = send([(path, STREAMED)] * 2, [Say("word " * 9, cut=True), Say("Hi")])
    assert [status for status, _ in played.answers] == [None, 200]
    assert (played.ending.stop, len(played.budget.usages)) == ("finished", 2)


@pytest.mark.parametrize("fault", [Status(400), Status(403), Status(404), Status(500), SILENCE])
def test_an_agent_cannot_earn_an_exclusion_by_a_bad_call(send, monkeypatch, fault):
    monkeypatch.setattr(proxy, "LINGER_SECONDS", 0)
    played = send(
        [(CHAT, HELLO), (RESPONSES, HELLO)],
        lambda request: fault if request.path == RESPONSES else Say("Hi"),
        env={"PATIENCE": 0.5 if fault is SILENCE else 30},
    )
    assert played.answers[1][0] == fault.status and played.ending.stop == "finished"


def test_rate_limit_chaos_is_the_agents_to_get_over(send):
    played = send([(CHAT, HELLO)] * 20, [Say("Hi")], variant="agent:a+chaos:429")
    statuses = [status for status, _ in played.answers]
    assert 0 < statuses.count(429) == played.trace.guards["chaos:429"] == 20 - len(played.requests)


def test_a_stream_that_the_agent_walks_away_from_is_still_counted(send):
    resume = threading.Event()

    def model(request):
        threading.Timer(0.6, resume.set).start()
        return Say("word " * 20, pause=resume)

    played = send([(CHAT, STREAMED)], model, env={"PATIENCE": 0.3})
    assert played.budget.usages == [Usage(100, 10, 0, model="openai/mock")]


def test_a_stream_without_end_is_cut_at_its_limit(send):
    endless = Status(200, "data: " + "x" * 2**26, {"content-type": "text/event-stream"})
    played = send([[CHAT, STREAMED]] * 2, [endless, Say("ok")])
    assert played.answers[0] == [422, "the reply is over 64 MiB"]


def test_what_an_agent_left_printing_is_no_part_of_its_closing_message(command):
    noise = "(while :; do echo noise; sleep 0.02; done) &"
    assert command(f'{noise} echo Done. >"$FAIRTRIAL_OUTPUT_FILE"').ending.output == "Done."
