"""A variant's first session runs alone, and a false start stops the run."""

import threading

import pytest
from agent_sessions import FINISH, shell
from mock_model import MockModel, Say, Status
from projects import FIX, write_task

import fairtrial
from fairtrial.runner.report.export import write_csv, write_jsonl
from fairtrial.runner.store.folder import RunFolder

pytestmark = pytest.mark.isolated


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_task(tmp_path / "tasks")

    def run(script=(FINISH,), **options):
        usual = {"cases": "tasks", "sandbox": "local", "out": "run", "yes": True, "trials": 4}
        with MockModel(script) as server:
            usual |= {"model": "openai/m", "base_url": server.url, "jobs": 4}
            try:
                server.results = fairtrial.run(**usual | options)
            except fairtrial.Incomplete as error:
                server.stopped = str(error)
        server.rows = RunFolder(tmp_path / "run").rows
        return server

    return run


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("my-agnet --go", "its command did not start (exit 127): sh: 1: my-agnet: not found"),
        ("python3 -S missing.py", "can't open file"),
        ("echo no config", "it made no call to openai/m, and ended with `finished`: no config"),
    ],
)
def test_an_agent_that_never_starts_stops_the_run_and_can_be_mended(run, command, cause):
    ran = run(variants="agent:a", agents={"a": {"command": command}})
    assert cause in ran.stopped and not ran.rows
    mended = run(variants="agent:a", agents={"a": {"command": FIX}}, trials=1)
    assert [row.outcome for row in mended.rows] == ["pass"]


def test_a_refused_second_call_costs_one_call(run):
    ran = run(lambda r: Status(400) if r.replies_so_far else shell("true"), variants="baseline")
    assert (ran.served, list(ran.rows)) == (2, [])
    assert "baseline failed its first session" in ran.stopped and "HTTP 400" in ran.stopped


def test_the_others_start_as_soon_as_two_calls_are_served(run):
    together, steps = threading.Barrier(4, timeout=30), []

    def model(request):
        steps.append(request.replies_so_far)
        if request.replies_so_far < 2:
            return shell("true")
        together.wait()
        return FINISH

    ran = run(model, variants="baseline")
    assert steps[:2] == [0, 1] and [row.stop for row in ran.rows] == ["finished"] * 4


def test_a_streak_of_false_starts_later_stops_the_run_too(run):
    ran = run([FINISH, Status(400)], variants="baseline", trials=20, jobs=1)
    assert "5 infrastructure errors in a row" in ran.stopped
    assert [row.stage for row in ran.rows] == [None, *["outage"] * 5]


def test_rows_and_the_report_say_what_the_calls_were(run, tmp_path):
    cut = Say("So", finish="length")
    names = ["baseline", "baseline+effort:low", "baseline+temperature:0"]
    table = {"m": {"name": "openai/mock", "temperature": 0}}
    ran = run(
        lambda r: FINISH if r.replies_so_far else cut,
        variants=names,
        trials=1,
        model="m",
        models=table,
    )
    row = next(row for row in ran.rows if row.variant == names[1])
    assert row.finish_reasons == {"length": 1, "tool_calls": 1}
    assert row.model_calls == {"mock effort=low temperature=0.0": 2}
    report = ran.results.report()
    assert report.caveats[0].startswith(f"NO EFFECT. {names[2]} never differed from baseline")
    assert "cut off at `max_reply`" in report.caveats[1] and "why replies ended" in report.text()
    for kind, write in (("csv", write_csv), ("jsonl", write_jsonl)):
        with (tmp_path / f"rows.{kind}").open("w") as file:
            write(ran.results, file)
        assert fairtrial.load(tmp_path / f"rows.{kind}").report().model_use == report.model_use
