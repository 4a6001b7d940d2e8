import json
import shutil
from pathlib import Path

import pytest
from asking import load_cases
from case_suites import AWS_KEY, cases, commit

from fairtrial.errors import InputError


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def captured(name="bug"):
    [problem] = load_cases(Path(f"evals/tasks/{name}.json"))
    return problem


def test_only_committed_text_is_taken_and_the_rest_is_listed():
    Path("link").symlink_to("app.py")
    left_out = {"logo.png": b"\x89PNG\0", "uv.lock": b"", "big.txt": b"x" * 160_000}
    left_out |= {"web/package-lock.json": b"{}", "evals/tasks/old.json": b"{}"}
    commit(Path(), {"app.py": b"a = 1\r\n", "clock.py": b"", **left_out})
    Path("app.py").write_text("changed")
    Path("untracked.py").touch()
    _, shown = cases("capture bug --task 'Fix it' --check 'python app.py'")
    assert captured().task.files == {"app.py": "a = 1\r\n", "clock.py": ""}
    assert all(f"left out {path}: " in shown for path in [*left_out, "link"])
    with pytest.raises(InputError, match="exists"):
        cases("capture bug --task again --check true")


def test_past_a_megabyte_the_files_that_the_task_names_are_kept():
    commit(Path(), {f"part{n}.txt": b"x" * (140_000 + n) for n in range(10)})
    _, shown = cases("capture bug --task 'Fix part9.txt' --check true")
    assert len(captured().task.files) == 7
    assert "part9.txt" in captured().task.files
    assert shown.count("past 1 MB") == 3


def test_secrets_are_refused():
    commit(Path(), {"app.py": b"", "conf/keys.py": f"\nID = '{AWS_KEY}'".encode()})
    with pytest.raises(InputError, match=r"conf/keys.py:2 \(AWS") as refusal:
        cases("capture bug --task Fix --check true")
    assert AWS_KEY not in str(refusal.value)
    with pytest.raises(InputError, match="--task:1"):
        cases(f"capture bug --task {AWS_KEY} --check true --exclude conf")
    assert not Path("evals").exists()


def test_the_statement_can_come_from_a_session():
    commit(Path(), {"app.py": b""})
    Path("trace.jsonl").write_text(json.dumps({"kind": "task", "text": "Fix the leap year."}))
    cases("capture bug --from-session . --check true")
    assert captured().task.statement == "Fix the leap year."
    shutil.rmtree(".git")
    with pytest.raises(InputError, match="not a git repository"):
        cases("capture other --task x --check true")
