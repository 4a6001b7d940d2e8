"""What the gates find has its effect on screens, runs and reports."""

import json
from pathlib import Path

import pytest
from agent_sessions import FINISH
from case_suites import AWS_KEY, add_case, add_judge, cases, edit
from mock_model import MockModel, Say

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.report.sessions import describe_session

REAL = {"source": "support", "synthetic": False, "trace": "t-17"}


@pytest.fixture(autouse=True)
def local_sandbox(evals):
    Path("fairtrial.toml").write_text('sandbox = "local"\nyes = true\ntrials = 1\n')


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"trigger": f"Use {AWS_KEY}"}, "holds a secret"), ({"set": "quality-estimate"}, "both sets")],
)
def test_what_validate_blocks_is_not_screened_run_or_sent(evals, fields, message):
    add_case(evals, provenance=REAL)
    add_case(evals, "blocked", provenance=REAL, **fields)
    add_judge(evals)
    with MockModel([FINISH]) as model:
        server = f"--judge-model openai/qwen3 --base-url {model.url}"
        for command in ("screen", "screen --case eggs", f"calibrate rude {server}"):
            with pytest.raises(InputError, match=message):
                cases(command)
        with pytest.raises(InputError, match=message) as refusal:
            fairtrial.run(cases=evals, only="eggs", model="openai/gpt-5", base_url=model.url)
    assert (model.served, AWS_KEY in str(refusal.value)) == (0, False)


@pytest.mark.isolated
def test_unread_cases_run_and_count_only_once_they_are_read(evals):
    names = [add_case(evals, f"c{n}", set="quality-estimate").stem for n in range(4)]
    cases("screen")
    fairtrial.run(cases=evals, variants="gold", out="saved")

    def gated():
        return fairtrial.run(cases=evals, variants="gold", out="new", gate="saved").report()

    report = gated()
    assert (report.variants[0].pass_rate, report.exit_status) == (None, 3)
    assert [(each.set, each.passed) for each in report.apart] == [("unread", 4)]
    assert "4 unread cases; a person reads them with `fairtrial cases review`" in report.caveats[0]
    assert "every case is unread" in report.gate.result

    fairtrial.cases.mark_read(fairtrial.cases.Suite(evals), names, "tester")
    report = gated()
    assert (report.variants[0].pass_rate.value, report.exit_status) == (1, 0)


@pytest.mark.isolated
def test_a_run_keeps_a_judges_replies_and_its_cost_and_says_if_it_does_not_count(evals):
    add_case(evals)
    edit(judge := add_judge(evals), "[trigger, output]", "[output, trace]")
    script = [Say("It was curt.\nyes")]

    def run(out):
        server = {"judge_model": "openai/qwen3", "base_url": model.url}
        return fairtrial.run(cases=evals, variants="gold", out=out, **server)

    with MockModel(lambda _: script[0]) as model:
        results = run("first")
        [row], report = results.rows, results.report()
        assert (row.outcome, row.judge_replies) == ("pass", {"rude": "It was curt.\nyes"})
        assert report.caveats[0].startswith("JUDGE NOT COUNTED. The judge rude is not calibrated")
        assert (report.totals.lost_tokens, report.totals.judge_tokens > 0) == (0, True)
        assert "Spent besides, on judges" in report.text()
        asked = json.loads(model.requests[0].body["messages"][-1]["content"])
        assert '{"user": "Add eggs to the shopping list."}' in asked["trace"]
        assert 'end: {"list.txt": "milk\\neggs\\n"}' in describe_session(
            row, results.artifacts(row)
        )

        rate = {"value": 1, "low": 0.6, "high": 1, "labels": 8}
        version = fairtrial.cases.Suite(evals).judges["rude"].version
        measured = {"of": version, "at": "", "model": "openai/qwen3"}
        rates = {"true_positive": rate, "true_negative": rate}
        judge.with_suffix(".calibration.json").write_text(json.dumps(measured | rates))
        script[0] = Say("Hard to say.")
        results = run("second")
        [entry] = results.report().excluded
        assert "JUDGE NOT" not in results.report().text()
        assert "Hard to say." in Path(entry.log).read_text()
        assert Path(entry.log).read_text().endswith("neither yes nor no: 'Hard to say.'\n")

        edit(judge, "any part", "some part")
        assert "rude was edited since it was calibrated" in run("third").report().caveats[0]


def test_plan_refuses_the_judge_that_run_would(evals):
    add_case(evals)
    add_judge(evals)
    with pytest.raises(InputError, match="same family"):
        fairtrial.plan(cases=evals, model="openai/gpt-5", judge_model="openai/o3")


@pytest.mark.isolated
def test_an_agents_own_suite_is_run_journalled_and_not_taken_for_software(evals):
    cases("init --agent bot --example")
    with MockModel([FINISH]) as model:
        server = {"model": "openai/own", "base_url": model.url}
        fairtrial.run(agent="bot", only="book-free-slot", variants="baseline,gold", **server)
    prompt = model.requests[0].body["messages"][0]["content"]
    assert prompt.startswith("You are an assistant acting for a user.")
    assert "book-free-slot" in cases("candidates --agent bot --by disagreement")[1]
