"""A run grows and pays only for what is new, and rows from unlike conditions never mix."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from agent_sessions import FINISH, shell
from mock_model import MockModel
from projects import FIX, FIXED, write_agents, write_task

import fairtrial
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.verifiers.hidden_tests.verifier import HiddenTests

pytestmark = pytest.mark.isolated
PRICE = '[prices."openai/m"]\ninput = {0}\noutput = {0}\n'


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fairtrial.toml").write_text(PRICE.format(10))
    for name in "abc":
        write_task(Path("tasks"), name)
    with MockModel(lambda request: FINISH if request.replies_so_far else shell(FIX)) as model:
        yield model


@pytest.fixture
def first(model):
    def run(**options):
        usual = {"cases": "tasks", "variants": "baseline", "trials": 1, "limit": 1}
        paid = {"model": "openai/m", "base_url": model.url, "sandbox": "local"}
        return again(**usual | paid | options)

    return run


def again(**options):
    return fairtrial.run(out="run", yes=True, **options)


def test_a_pilot_grows_by_tasks_and_keeps_those_that_are_not_named(first, model):
    first()
    assert len(again(limit=2)) == 2
    assert len(again(cases="tasks", only="c")) == 3
    assert model.served == 6


def test_naming_only_an_added_variant_keeps_the_baseline_and_the_options(first, model, monkeypatch):
    first(timeout="5m", metrics="diff-lines")
    monkeypatch.chdir("tasks")
    results = fairtrial.run(out="../run", variants="noop")
    assert results.variants == ("baseline", "noop")
    assert [row.metrics for row in results.rows] == [{"diff-lines": 2}, {"diff-lines": 0}]
    assert len(fairtrial.run(out="../run", trials=2, yes=True)) == 4
    assert model.served == 4


def test_a_mended_task_runs_unasked(first, model):
    write_task(Path("tasks"), "a", files={"calc.py": FIXED})
    assert [row.stage for row in first().rows] == ["noop"]
    write_task(Path("tasks"), "a")
    assert [(row.outcome, row.score) for row in again().rows] == [("pass", 1)]


def test_a_secret_can_be_rotated_and_no_other_variable_changed(first):
    def define(token, mode):
        env = f'env = {{ MY_TOKEN = "{token}", MODE = "{mode}" }}'
        Path("fairtrial.toml").write_text(f'[agents.a]\ncommand = "{FIX}"\nmodel = "none"\n{env}')

    define("one", "quick")
    first(variants="agent:a")
    define("two", "quick")
    assert len(again(trials=2)) == 2
    define("two", "slow")
    with pytest.raises(fairtrial.InputError, match=r"agent:a changed \(env\)"):
        again(trials=3)


def test_another_host_is_refused_unless_it_is_declared_the_same(first, model):
    first()
    with MockModel(model.script) as moved:
        assert len(again(trials=2, base_url=moved.url)) == 2
    elsewhere = model.url.replace("127.0.0.1", "127.1")
    with pytest.raises(fairtrial.InputError, match="--same-server"):
        again(trials=3, base_url=elsewhere)
    assert len(again(trials=3, base_url=elsewhere, same_server=True)) == 3


def test_a_corrected_price_reaches_every_row(first):
    assert [row.cost for row in first().rows] == [pytest.approx(0.0022)]
    Path("fairtrial.toml").write_text(PRICE.format(1))
    assert [row.cost for row in again(trials=2).rows] == [pytest.approx(0.00022)] * 2


def test_a_regrade_keeps_the_metrics(first):
    first(metrics="diff-lines")
    (row,) = first(regrade=True, metrics="tool-calls").rows
    assert row.metrics == {"diff-lines": 2, "tool-calls": 2}


def test_a_new_grader_grades_every_variants_stored_work_again(first, model, monkeypatch):
    first()
    monkeypatch.setattr(HiddenTests, "version", classmethod(lambda _: "next"))
    again(variants="noop")
    history = [row.variant for row in RunFolder(Path("run")).history()]
    assert (sorted(history), model.served) == (["baseline", "baseline", "noop"], 2)


def test_a_check_gets_the_closing_message_however_it_finds_it(model):
    files = {"check.sh": 'folder=FAIRTRIAL; grep -q 42 "$(printenv ${folder}_KEY)/output"\n'}
    write_task(Path("asks"), files=files, protect="check.sh", check="sh check.sh", solution=None)
    variants = write_agents(Path(), {"right": "echo 42", "wrong": "echo 41"})
    results = again(cases="asks", variants=variants, trials=1, sandbox="local")
    assert {row.variant: row.outcome for row in results.rows} == {
        "agent:right": "pass",
        "agent:wrong": "fail",
    }


def test_the_seal_is_checked_although_the_screen_is_cached(first, monkeypatch):
    first(variants="gold")

    def breached(*_, **__):
        raise fairtrial.TaskError("seal", "the sandbox is not sealed")

    monkeypatch.setattr("fairtrial.runner.worker.prepare.verify_seal", breached)
    assert [row.stage for row in again(trials=2).rows] == [None, "seal"]


def test_an_option_that_held_a_secret_must_be_given_again(first):
    address = "https://me:hunter2hunter2@git.invalid/{name}"
    first(variants="gold", repo_url=address)
    assert "hunter2" not in Path("run/run.json").read_text()
    with pytest.raises(fairtrial.InputError, match="--repo-url held a secret"):
        again(trials=2)
    assert len(again(trials=2, repo_url=address)) == 2


def test_the_python_api_concludes_as_the_command_line_does(model):
    options = {"cases": "tasks", "trials": 1, "sandbox": "local"}
    fairtrial.run(variants=write_agents(Path(), {"a": FIX}), out="old", **options)
    write_agents(Path(), {"a": "true"})
    report = again(variants="agent:a", gate="old", method="bootstrap", **options).report()
    assert (report.method, report.gate is not None) == ("bootstrap", True)


IDENTITY = """
from fairtrial.runner.commands.planning import plan_run
from fairtrial.runner.commands.request import Request
manifest = plan_run(Request.of(model="sim", limit=1, sandbox="local")).manifest
print(*(task.grader for task in manifest.tasks.values()))
print(*(variant.code for variant in manifest.variants.values()))
"""


def test_versions_change_with_behaviour_and_not_with_comments(tmp_path):
    copy = tmp_path / "fairtrial"
    shutil.copytree(Path(fairtrial.__file__).parent, copy)

    def versions(file, old="", new=""):
        path = copy / "runner" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        found = subprocess.check_output([sys.executable, "-c", IDENTITY], cwd=tmp_path, text=True)
        return dict(zip(("grader", "baseline", "full"), found.split(), strict=True))

    def changed_by(*edit):
        before, seen["now"] = seen["now"], versions(*edit)
        return {name for name, version in before.items() if version != seen["now"][name]}

    seen = {"now": versions("session.py")}
    assert (
        changed_by("verifiers/hidden_tests/verdict.py", '"""', '# A comment.\n"""More. ') == set()
    )
    assert changed_by("session.py", "if verdict.passed", "if not verdict.passed") == {"grader"}
    assert changed_by("agents/built_in/guards/progress.py", "budget is", "time is") == {"full"}
    assert changed_by("agents/built_in/prompts/tools.json", "file", "path") == {"baseline", "full"}
