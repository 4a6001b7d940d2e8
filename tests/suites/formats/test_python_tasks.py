from pathlib import Path

import pytest

from fairtrial.errors import InputError
from fairtrial.suites.formats.python_tasks import load_python_tasks

SAMPLE = Path(__file__).parents[2] / "support" / "sample_plugin.py"


def run_check(sandbox_with, problem, files):
    key = {f"key/{name}": text for name, text in problem.key.grader_files.items()}
    sandbox = sandbox_with({f"work/{name}": text for name, text in files.items()} | key)
    done = sandbox.exec(f"FAIRTRIAL_KEY=$PWD/key; cd work; {problem.key.check}")
    return done.status, done.text.splitlines()[-1]


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("def scale(x): print(end='noise'); return x * 5", (0, "passed")),
        ("def scale(x): return x * 2", (1, "scale(3) is 6, not 15")),
        ("import sys; sys.exit(0)", (1, "the check exited before it answered")),
        ("import os; os._exit(0)", (1, "the check exited before it answered")),
        ("import os; os._exit(70)", (1, "the check exited before it answered")),
        ("raise OSError('mine')", (1, "the check raised OSError('mine')")),
    ],
)
def test_only_a_check_that_returns_true_passes(sandbox_with, code, verdict):
    _, times_five = load_python_tasks(SAMPLE)
    assert run_check(sandbox_with, times_five, {"scale.py": code}) == verdict


@pytest.mark.parametrize(
    ("answer", "broke"),
    [("None", False), ("1", False), ("(path / 'absent').read_text()", False), ("1 / 0", True)],
)
def test_a_check_that_breaks_by_itself_is_told_from_a_failure(
    sandbox_with, tmp_path, answer, broke
):
    fields = f"'name': \"it's\", 'task': 'Do.', 'files': {{}}, 'check': lambda path: {answer}"
    (file := tmp_path / "tasks.py").write_text(f"\ufeffTASKS = [\r\n{{{fields}}}]\r\n")
    (problem,) = load_python_tasks(file)
    status, _ = run_check(sandbox_with, problem, {"a": ""})
    assert status == (problem.key.check_error_status if broke else 1)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("tasks = []", "expected TASKS"),
        (
            "TASKS = [{'name': 'a', 'task': 'Do.', 'files': {}}]",
            r"TASKS\[0\]: check: Field required",
        ),
        ("\nraise SystemExit(0)", r"tasks\.py:2: SystemExit"),
    ],
)
def test_a_bad_file_is_named_with_the_place(tmp_path, code, message):
    (file := tmp_path / "tasks.py").write_text(code)
    with pytest.raises(InputError, match=message):
        load_python_tasks(file)
