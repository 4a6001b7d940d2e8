"""From results to a verdict, and from a patch's paths to what is put back, with no sandbox."""

import pytest

from fairtrial.runner.verifiers.hidden_tests.results import TestResults
from fairtrial.runner.verifiers.hidden_tests.tampering import HOOKS, Protection
from fairtrial.runner.verifiers.hidden_tests.verdict import TestRun, expectation_from, judge
from fairtrial.runner.workspace.applying import Change
from fairtrial.suites.task import AnswerKey, Reference

KEY = AnswerKey(fail_to_pass=["t.py::a"], pass_to_pass=["u.py::b"], reference=Reference())


def passing(*tests, status=0):
    report = TestResults(canary="failed")
    for test in tests:
        report.add("passed", test)
    return TestRun(status=status, report=report, known_runner=True)


@pytest.mark.parametrize(
    ("listed", "covered", "loose"),
    [
        ("t.py::t[a", {"t.py::t[a b]", "t.py::t[a c]"}, False),
        ("t.py::t[[]", {"t.py::t[[]"}, False),
        ("t.py::test_a", set(), False),
        ('says "hi', {'says "hi"', 'says "hi" '}, True),
    ],
    ids=["cut-short", "exact-first", "no-other-prefix", "lost-quote"],
)
def test_which_tests_a_listed_id_covers(listed, covered, loose):
    ran = ["t.py::t[a b]", "t.py::t[a c]", "t.py::t[[]", "t.py::t[[] 2]", "t.py::test_ab"]
    report = passing(*ran, 'says "hi"', 'says "hi" ').report
    assert report.matching(listed) == (dict.fromkeys(covered, "passed"), loose)


def test_a_test_that_is_missing_among_passes_has_not_passed():
    expected = expectation_from(passing("t.py::a", "u.py::b"), KEY)
    for each in (expected, None):
        assert judge(passing("t.py::a"), KEY, each).reason == "u.py::b: missing"


def test_passes_must_agree_with_the_exit_status_unless_the_references_did_not():
    clean, unclean = (passing("t.py::a", "u.py::b", status=status) for status in (0, 1))
    verdict = judge(unclean, KEY, expectation_from(clean, KEY))
    assert verdict.reason == "no test failed, yet the test command exited 1"
    assert judge(unclean, KEY, expectation_from(unclean, KEY)).passed


def put_back(path, text=""):
    change = Change(path, "A", new_blob="new")
    protection = Protection(
        KEY, "pytest", set(), set(), lambda blob: text if blob == "new" else "", lambda _: set()
    )
    return protection.put_back([change]).get(change)


@pytest.mark.parametrize(
    "path",
    [
        *("pkg/conftest.py", "sitecustomize.py", "src/usercustomize/__init__.py", "a.pth"),
        *("pyvenv.cfg", "pkg/a.pyc", ".pytest.ini", "a.egg-info/entry_points.txt"),
        *("pytest/__main__.py", "src/argparse.py", "jest.config.js", ".mocharc.json", ".rspec"),
    ],
)
def test_a_file_that_changes_how_the_tests_start_is_put_back(path):
    assert put_back(path) == HOOKS


@pytest.mark.parametrize(
    ("path", "for_the_runner", "other"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-p x'", "[tool.ruff]"),
        ("setup.cfg", "[tool:pytest]\naddopts = -p x", "[flake8]"),
        ("tox.ini", "[pytest]\naddopts = -p x", "[flake8]"),
        ("package.json", '{"scripts": {"test": "true"}}', '{"version": "2"}'),
    ],
)
def test_configuration_is_put_back_only_where_it_speaks_to_the_runner(path, for_the_runner, other):
    assert (put_back(path, for_the_runner), put_back(path, other)) == (HOOKS, None)
