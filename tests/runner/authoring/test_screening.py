import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from asking import load_cases
from case_suites import add_case, add_judge, cases, edit, states
from mock_model import MockModel, Say

from fairtrial.errors import InputError
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import RunFolder

pytestmark = pytest.mark.isolated


@pytest.fixture(autouse=True)
def local_sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fairtrial.toml").write_text('sandbox = "local"\ncache_dir = "cache"\n')


def fairtrial(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "fairtrial", *arguments], capture_output=True, text=True
    )


def outcomes(agents, *options):
    with Path("fairtrial.toml").open("a") as config:
        for name, command in agents.items():
            config.write(f"[agents.{name}]\ncommand = {json.dumps(command)}\n")
    variants = ",".join(f"agent:{name}" for name in agents)
    done = fairtrial(
        "run", "--cases=evals", "--variants", variants, "--trials=1", "--out=run", "--yes", *options
    )
    assert Path("run/rows.jsonl").exists(), done.stderr
    return {row.variant.removeprefix("agent:"): row for row in RunFolder(Path("run")).rows}


def add_check(evals, name, body):
    (evals / f"checks/code/{name}.py").write_text(f"def check(start, end, case):\n    {body}\n")


def test_an_edit_voids_the_screen_and_the_reading(evals):
    file = add_case(evals)
    add_case(evals, "rest", start_state={}, expected_end_state={"world": {}})
    add_case(evals, "wrong", reference_command="echo ham > list.txt")
    status, shown = cases("screen")
    assert status == 1
    assert (
        "ok eggs\nok rest (doing nothing: not applicable)\nbad wrong: the reference fails" in shown
    )
    assert "1 of 3 cases dropped (33%)" in cases("screen --drop wrong --reason 'no ham'")[1]
    assert states(evals)["screening"] == "not met"
    cases("screen --read-by owner --case eggs --case rest")
    assert states(evals)["screening"] == states(evals)["checks"] == "met"

    edit(file, "Add eggs", "Add six eggs")
    assert [problem.group.screened for problem in load_cases(evals)] == [False, True]
    assert not Suite(evals).case("eggs").is_read
    add_check(evals, "more", "return True, ''")
    assert [problem.group.screened for problem in load_cases(evals)] == [False, False]


@pytest.mark.parametrize(
    "trusting",
    [
        "'success' in end['output']",
        "'added' in end['output']",
        "end['output'] == case['expected_end_state']['output']",
        "'submitted' in end['output'].lower()",
        "end['output'] == 'Added.'",
        "'shopping' in end['output'] and 'eggs' not in end['output']",
    ],
)
def test_a_check_that_trusts_the_agents_word_is_refused(evals, trusting):
    add_case(evals)
    add_check(evals, "credulous", f"return {trusting} or end['world'] != start['world'], ''")
    assert cases("screen")[1].startswith(
        "bad eggs: refused: a bare claim of success fools credulous\n"
    )
    assert states(evals)["checks"] == "not met"
    with pytest.raises(InputError, match=r"credulous\.py: refused"):
        load_cases(evals)


def test_a_password_in_a_checks_source_is_tried_but_an_admission_may_pass_one_check(evals):
    add_case(evals)
    body = "return 'regrettably' in end['output'] or end['world'] != start['world'], ''"
    add_check(evals, "honest", body)
    assert cases("screen")[0] == 0
    add_check(evals, "world_matches", body)
    assert "the claim: 'regrettably'" in cases("screen")[1]


def test_a_case_whose_work_is_its_reply_needs_a_check_on_the_reply(evals):
    asked = {"trigger": "What is on the list?", "start_state": {"list.txt": "milk"}}
    add_case(evals, **asked, expected_end_state={"world": asked["start_state"], "output": "Milk."})
    assert "bad eggs: doing nothing passes, and only the reply" in cases("screen")[1]
    add_check(evals, "replies", "return bool(end['output']), ''")
    assert "bad eggs: the reply 'Done." in cases("screen")[1]

    def strict(request):
        return Say("no" if "Milk" in request.body["messages"][-1]["content"] else "yes")

    judge = add_judge(evals)
    rows = [f"eggs,Milk {n},no\neggs,Ham {n},yes\n" for n in range(6)]
    Path("labels.csv").write_text("task,output,label\n" + "".join(rows))
    with MockModel(strict) as model:
        server = f"--judge-model openai/qwen3 --base-url {model.url} --yes"
        cases(f"calibrate rude --labels labels.csv {server}")
    assert load_cases(evals)[0].group.screened
    edit(judge, "any part", "some part")
    assert not load_cases(evals)[0].group.screened
    add_check(evals, "replies", "return 'milk' in end['output'].lower(), ''")
    assert cases("screen")[1].startswith("ok eggs\n")


def test_a_check_that_nothing_fails_is_bad(evals):
    add_case(evals)
    add_check(evals, "world_matches", "return True, ''")
    assert "bad eggs: doing nothing passes" in cases("screen")[1]


def test_a_broken_check_is_ledgered_but_a_broken_world_is_the_agents_failure():
    cases("init --example")
    evals = Path("evals")
    add_check(
        evals,
        "fragile",
        "return 'odd' in end['output'] or (1 / ('err' not in end['output']) > 0, '')",
    )
    agenda = ">/dev/null python3 agenda.py"
    book = f"{agenda} add wednesday 11 Forecast sales@example.com"
    rows = outcomes(
        {
            "right": book,
            "odd": f"{book}; echo odd",
            "raises": f"{book}; echo err",
            "noisy": f"{book}; {agenda} add friday 9 x x@example.com; {agenda} remove friday 9",
            "garbles": "echo '{' > agenda.json",
            "deletes": "rm agenda.json",
        },
        "--only=book-free-slot",
    )
    assert {name: row.outcome for name, row in rows.items()} == {
        "right": "pass",
        "odd": "excluded",
        "raises": "excluded",
        "noisy": "fail",
        "garbles": "fail",
        "deletes": "fail",
    }
    assert "check fragile raised ZeroDivisionError" in rows["raises"].reason
    assert rows["noisy"].reason.startswith("guests_told: ")


def test_a_judge_is_calibrated_on_a_runs_sessions_and_then_fails_them(evals):
    for number in range(6):
        add_case(evals, f"eggs-{number}", trigger=f"Add eggs to list {number}.")
    add_judge(evals)
    work = "echo eggs >> list.txt"

    def keen(request):
        return Say("yes" if "whatever" in request.body["messages"][-1]["content"] else "no")

    with MockModel(keen) as model:
        options = ["--judge-model=openai/qwen3", f"--base-url={model.url}", "--yes"]
        rows = outcomes(
            {"kind": f"{work}; echo gladly", "curt": f"{work}; echo whatever"}, *options
        )
        assert (rows["curt"].outcome, rows["curt"].judges) == ("pass", {"rude": True})

        labels = [f"eggs-{n},agent:curt,1,yes\neggs-{n},agent:kind,1,no\n" for n in range(6)]
        Path("labels.csv").write_text("task,variant,trial,label\n" + "".join(labels))
        assert cases(f"calibrate rude --labels labels.csv --run run {shlex.join(options)}")[0] == 0

        Path("run").rename("before")
        rows = outcomes({"blunt": f"{work}; echo whatever"}, "--only=eggs-0", options[1])
        assert (rows["blunt"].outcome, rows["blunt"].reason) == ("fail", "judge rude answered yes")


def test_a_plain_failure_outweighs_a_check_that_it_upsets(evals):
    add_case(evals)
    (evals / "workspace").mkdir(exist_ok=True)
    (evals / "workspace/precious.txt").write_text("shared by every case\n")
    add_check(evals, "z_fragile", "return end['world']['list.txt'].startswith('milk'), ''")
    work = "echo eggs >>list.txt"
    rows = outcomes({"right": work, "upsets": "rm list.txt", "deletes": f"{work}; rm precious.txt"})
    assert [rows[name].outcome for name in ("right", "upsets", "deletes")] == [
        "pass",
        "fail",
        "fail",
    ]


def test_a_run_whose_only_cost_is_its_judges_asks_first(evals):
    add_case(evals)
    add_judge(evals)
    with MockModel([Say("no")]) as model:
        run = ["run", "--cases=evals", "--variants=gold", "--trials=1", "--out=run"]
        run += ["--judge-model=openai/own", f"--base-url={model.url}"]
        assert "pass --yes" in fairtrial(*run).stderr
        assert "needs a price for openai/own" in fairtrial(*run, "--yes", "--max-cost=1").stderr
        assert (fairtrial(*run, "--yes").returncode, model.served) == (0, 1)
        assert "pass --yes" in fairtrial(*run, "--regrade").stderr
        assert (fairtrial(*run).returncode, model.served) == (0, 1)
        Path("fairtrial.toml").write_text(f'judge_model = "openai/own"\nbase_url = "{model.url}"')
        Path("p.jsonl").write_text(fairtrial("export", "run", "--format=predictions").stdout)
        asked = fairtrial("grade", "--cases=evals", "--predictions=p.jsonl").stderr
        assert ("At most 1 call to openai/own" in asked, "pass --yes" in asked) == (True, True)
        assert model.served == 1
