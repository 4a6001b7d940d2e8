import json
import subprocess

import pytest
from mock_model import MockModel, Say

import fairtrial
from fairtrial.suites.audit.wrong_versions import EditableReference
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

MIDDLE = "".join(f"n{n} = {n}\n" for n in range(9))
OLD = f"def fee(n):\n    return 1\n{MIDDLE}LIMIT = 1"
NEW = f"def fee(n):\n    if n < 0:\n        raise ValueError\n    return 2\n{MIDDLE}LIMIT = 2"
GO = "func f() {\n\tif a > b {\n\t\tswap(a, b)\n\t}\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "count"), [("a.py", OLD, NEW, 7), ("a.go", "\n", GO, 3)]
)
def test_each_version_applies_and_differs(tmp_path, path, old, new, count):
    task = Task(id="t", statement="s", files={path: old})
    key = AnswerKey(reference=Reference(files={path: new}))
    texts = set()
    for version in EditableReference(Problem(task=task, key=key)).wrong_versions():
        (tmp_path / path).write_text(old)
        patch = version.solution.patch
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
        texts.add((tmp_path / path).read_text())
    assert len(texts - {old, new}) == count


@pytest.mark.isolated
def test_a_version_that_the_check_misses_survives(tmp_path):
    task = {
        "task": "Charge 2.",
        "files": {"a.py": "def fee():\n    return 1\n"},
        "solution": {"a.py": "def fee():\n    return 2\n"},
        "check": "python3 -c 'import a; assert a.fee() > 1'",
    }
    (tmp_path / "fee.json").write_text(json.dumps(task))
    edits = [
        {"old": "absent", "new": ""},
        {"old": "    return 2", "new": "    x = 3\n    return x"},
    ]
    options = {"cases": str(tmp_path), "sandbox": "local", "yes": True}
    with MockModel([Say(json.dumps(edits))]) as model:
        [health] = fairtrial.selftest(strength=5, model="openai/m", base_url=model.url, **options)
    assert (health.strength.tried, health.strength.by_model) == (2, 1)
    assert [each.diff for each in health.strength.survivors] == [
        "a.py\n-    return 2\n+    x = 3\n+    return x"
    ]


def test_an_example_in_a_docstring_is_left_alone():
    old = f'"""\n{MIDDLE}load(1)\n\n:param x: A number.\n{MIDDLE}"""\n'
    task = Task(id="t", statement="s", files={"a.py": old})
    key = AnswerKey(reference=Reference(files={"a.py": old.replace("load(1)", "load(2)")}))
    assert EditableReference(Problem(task=task, key=key)).wrong_versions() == []
