"""format_1/ holds a run, exports, a profile and a case suite, as fairtrial 0.2.0 wrote them."""

import json
import shutil
from pathlib import Path

import pytest
from agent_sessions import FINISH, shell
from asking import load_cases
from mock_model import MockModel
from projects import FIX

import fairtrial
from fairtrial.runner.commands.request import Request
from fairtrial.runner.store.folder import RunFolder


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def contains(found, expected):
    if isinstance(expected, dict):
        return all(contains(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(contains, found, expected))
    return found == pytest.approx(expected)


def test_a_run_gives_the_numbers_that_it_gave_then():
    then, now = json.loads(Path("report.json").read_text()), fairtrial.load("run").report().json()
    for part in ("variants", "totals", "excluded"):
        assert contains(json.loads(now)[part], then[part])


@pytest.mark.parametrize("export", ["export.jsonl", "export.csv"])
def test_an_export_holds_the_runs_rows(export):
    def summary(source):
        rows = fairtrial.load(source).rows
        return sorted((*row.key, row.outcome, row.tokens, row.cost, row.metrics) for row in rows)

    assert summary(export) == summary("run")


def test_opening_a_run_changes_none_of_its_files():
    before = Path("run/run.json").read_bytes()
    results = fairtrial.load("run")
    passed = next(row for row in results.rows if row.variant == "baseline" and row.task == "add")
    assert b"a + b" in results.artifacts(passed).patch
    assert Path("run/run.json").read_bytes() == before


def test_a_profile_is_read():
    Path(".fairtrial").mkdir()
    profile = Path("profile.json").read_text().replace("[]", '["loop"]')
    Path(".fairtrial/profile.json").write_text(profile)
    guards = Request.of(model="sim", variants="profiled").lineup.variants["profiled"].guards
    assert "nudge" in guards and "loop" not in guards


def test_a_case_suite_keeps_its_tasks_and_their_screens():
    planned, problems = RunFolder(Path("case_run")).manifest.tasks, load_cases("evals")
    assert {each.task.id: each.content_hash for each in problems} == {
        name: task.hash for name, task in planned.items()
    }
    assert all(each.group.screened for each in problems)


@pytest.mark.isolated
def test_a_run_resumes_and_grows_without_paying_for_a_session_again():
    before = {row.key: (row.outcome, row.tokens) for row in fairtrial.load("run").rows}
    config = Path("fairtrial.toml")
    config.write_text(config.read_text().replace('"first"', '"rotated"'))
    with MockModel(lambda request: FINISH if request.replies_so_far else shell(FIX)) as model:
        resumed = fairtrial.run(out="run", base_url=model.url)
        assert model.served == 0
        assert {row.key: (row.outcome, row.tokens) for row in resumed.rows} == before
        assert json.loads(Path("run/run.json").read_text())["format"] == 2
        assert not any("0.2.0" in caveat for caveat in resumed.report().caveats)

        grown = fairtrial.run(out="run", variants="baseline", trials=2, yes=True)
        assert model.served == 2
    assert any("baseline ran under fairtrial 0.2.0" in each for each in grown.report().caveats)


@pytest.mark.isolated
def test_another_server_is_still_refused():
    with pytest.raises(fairtrial.InputError, match=r"two servers, 127\.0\.0\.1 and 127\.0\.0\.2"):
        fairtrial.run(out="run", base_url="http://127.0.0.2:1/v1", trials=2, yes=True)
