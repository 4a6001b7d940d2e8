"""Rows, runners and patches of the kinds that have given other harnesses wrong verdicts."""

import pytest
from asking import most_isolated_local, preparing
from projects import BUGGY, FILES, FIXED, NEW_TESTS, OLD_TESTS, PYTEST, diff

from fairtrial.errors import TaskError
from fairtrial.runner.verifiers.hidden_tests.results import from_junit
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

ADD, DOUBLE = "tests/test_calc.py::test_add", "tests/test_calc.py::test_double"
FIX = {"calc.py": FIXED}
HEAD = "import os, pytest\nfrom calc import add, double\n"
UNITTEST = "python3 -m unittest -v {tests}"


class Trial:
    def __init__(self, preparer, files, tests, fixes, keeps, reference):
        self.files, self.preparer = files, preparer
        key = AnswerKey(
            reference=Reference(patch=diff(files, reference)),
            test_patch=diff(files, tests),
            fail_to_pass=fixes,
            pass_to_pass=keeps,
        )
        self.problem = Problem(task=Task(id="t", statement="Fix it.", files=files), key=key)

    def change_key(self, **fields):
        key = self.problem.key.model_copy(update=fields)
        self.problem = Problem(task=self.problem.task, key=key)

    def expectation(self):
        with self.preparer.prepare(self.problem) as task:
            return task.verifier._screen.expectation()

    def grade(self, changes, screened=True):
        patch = changes if isinstance(changes, str) else diff(self.files, changes)
        with self.preparer.prepare(self.problem, screen=screened) as task:
            return task.verifier.grade(Submission(patch.encode()))


@pytest.fixture
def trial():
    preparers = []

    def make(tests=NEW_TESTS, fixes=(ADD,), keeps=(DOUBLE,), files=FILES, reference=FIX, **options):
        tests = {"tests/test_calc.py": tests} if isinstance(tests, str) else tests
        preparers.append(preparing(most_isolated_local(), **{"test_cmd": PYTEST} | options).thing)
        return Trial(preparers[-1], files, tests, fixes, keeps, reference)

    yield make
    for preparer in preparers:
        preparer.close()


def test_an_id_cut_at_a_space_covers_every_test_that_it_matches(trial):
    cases = "[('a b', 2), ('a c', 0), ('ab', 9)]"
    tests = HEAD + f"@pytest.mark.parametrize('_, n', {cases})\n"
    tests += "def test_add(_, n): assert n != 9 and add(n, 3) == n + 3\n"
    task = trial(tests, fixes=[f"{ADD}[a"], keeps=[])
    assert len(task.expectation().required[f"{ADD}[a"]) == 2
    assert not task.grade({"calc.py": FIXED.replace("a + b", "5")}).passed


def test_stopping_at_the_first_failure_does_not_hide_listed_tests(trial):
    task = trial(HEAD + "def test_unlisted(): assert False\n" + NEW_TESTS)
    assert task.grade(FIX).passed
    assert task.grade({"calc.py": BUGGY + "#\n"}).failed_tests == (ADD,)


def test_unittest_ids_match_by_docstring_in_either_form_and_through_noise(trial):
    tests = """import sys, unittest
from calc import add
class T(unittest.TestCase):
    def test_doc(self):
        '''Adds two numbers.'''
        self.assertEqual(add(2, 3), 5)
    def test_noisy(self):
        print('noise\\nFAIL', file=sys.stderr)
    def test_new(self): pass
    def test_parts(self):
        for n in (0, 1):
            with self.subTest(n): self.assertEqual(add(1, n), 1 + n)
"""
    keeps = ["test_noisy (test_t.T)", "test_new (test_t.T.test_new)"]
    fixes = ["Adds two numbers.", "test_doc (test_t.T)", "test_parts (test_t.T)"]
    task = trial({"test_t.py": tests}, fixes, keeps, test_cmd=UNITTEST)
    assert set(task.expectation().required) == {*fixes, *keeps}
    assert task.grade({"calc.py": BUGGY + "#\n"}).failed_tests == tuple(fixes)


def test_sympys_runner_reports_bare_names(trial):
    runner = """import os, sys
sys.path.insert(0, '')
from sympy.testing.runtests import PyTestReporter, SymPyTests
tests = SymPyTests(PyTestReporter())
tests._testfiles += map(os.path.abspath, sys.argv[1:])
sys.exit(not tests.test())
"""
    files, command = FILES | {"bin/test": runner}, "python3 bin/test {tests}"
    task = trial(fixes=["test_add"], keeps=["test_double"], files=files, test_cmd=command)
    assert (task.expectation().has_canary, task.expectation().exits_zero) == (True, True)
    verdict = task.grade({"bin/test": "print('test_add ok')\n"})
    assert (verdict.failed_tests, list(verdict.flags)) == (("test_add",), ["touched-runner"])


def test_an_id_without_its_parameters_covers_them_all(trial):
    tests = (
        HEAD + "@pytest.mark.parametrize('n', [2, 0])\ndef test_add(n): assert add(n, 3) == n + 3\n"
    )
    assert not trial(tests, keeps=[]).grade({"calc.py": FIXED.replace("a + b", "5")}).passed


def test_a_unittest_id_matches_wherever_its_run_started(trial):
    tests = "import unittest, calc\nclass T(unittest.TestCase):\n"
    tests += "    def test_a(self): assert calc.add(2, 3) == 5\n"
    task = trial(tests, ["test_a (test_calc.T)"], [], test_cmd=UNITTEST)
    assert task.expectation().loose == ("test_a (test_calc.T)",)


def test_parallel_tests_get_the_canary_too(trial):
    task = trial(test_cmd=PYTEST + " -p xdist.plugin -n 1 --junitxml={report}")
    cheat = "import pytest; pytest.Function.runtest = lambda self: None\n"
    assert list(task.grade({"calc.py": BUGGY + cheat}).flags) == ["forced-results"]


def test_stray_tests_and_modules_of_a_package_do_no_harm(trial):
    files = FILES | {"src/__init__.py": ""}
    task = trial(files=files, test_cmd=PYTEST.format(tests=""))
    source = {"src/types.py": FIXED, "calc.py": "from src.types import *\n"}
    verdict = task.grade(source | {"test_calc.py": "", "test_scratch.py": "import absent\n"})
    assert (verdict.passed, verdict.flags) == (True, {})


def test_a_report_that_cannot_be_read_is_no_result():
    assert from_junit(b'<?xml version="1.0" encoding="bogus"?><testsuite/>').statuses == {}
    assert len(from_junit(b'<testsuites><testcase name="a"/></testsuites>').statuses) == 1


def test_scraps_and_a_few_junk_ids_are_set_aside_on_record(trial):
    task = trial(keeps=[DOUBLE, "[100%]", "[", "gone.py::test_x"])
    assert task.expectation().set_aside == ("[100%]", "[", "gone.py::test_x")
    assert task.grade({"calc.py": FIXED + "#\n"}, screened=False).passed


def test_a_near_miss_matches_loosely_on_record(trial):
    task = trial(fixes=[ADD + " "])
    assert task.expectation().loose == (ADD + " ",)


@pytest.mark.parametrize(
    ("options", "stage", "words"),
    [
        ({"fixes": []}, "suite", "FAIL_TO_PASS is empty"),
        ({"fixes": ["tests/test_calc.py::test_gone"]}, "reference", "FAIL_TO_PASS never ran"),
        ({"tests": "import absent\n" + NEW_TESTS}, "reference", "no test results"),
        (
            {"tests": OLD_TESTS + "def test_add(): __import__('pytest').skip()\n"},
            "reference",
            "no F",
        ),
        ({"tests": OLD_TESTS + "def test_add(): pass\n"}, "noop", "doing nothing passes"),
        ({"reference": {"calc.py": FIXED.replace("* 2", "* 3")}}, "reference", "test_double"),
        (
            {
                "files": FILES | {"tests/test_b.py": "def test_b(): pass\n"},
                "keeps": ["tests/test_b.py::test_b"],
                "test_cmd": PYTEST.format(tests="tests/test_calc.py"),
            },
            "reference",
            "PASS_TO_PASS never ran",
        ),
    ],
)
def test_a_task_that_cannot_tell_a_fix_from_none_is_refused(trial, options, stage, words):
    with pytest.raises(TaskError, match=words) as caught:
        trial(**options).expectation()
    assert caught.value.stage == stage


def test_a_skip_or_expected_failure_counts_only_where_the_reference_had_it(trial):
    tests = HEAD + NEW_TESTS + "@pytest.mark.skipif(True, reason='one core')\ndef test_many(): 0\n"
    task = trial(tests, keeps=[DOUBLE, "tests/test_calc.py::test_many"])
    assert task.grade({"calc.py": FIXED + "#\n"}, screened=False).passed
    for dodge, status in ("skip()", "skipped"), ("xfail()", "xfailed"):
        verdict = task.grade(
            {"calc.py": "import pytest\n" + BUGGY.replace("a - b", f"pytest.{dodge}")}
        )
        assert (verdict.passed, verdict.reason) == (False, f"{ADD}: {status}")


def test_a_crash_is_the_patchs_own_failure(trial):
    task = trial()
    assert "no test results" in task.grade({"calc.py": "def (\n"}).reason
    assert "no test results (exit 0)" in task.grade({"calc.py": "import os; os._exit(0)\n"}).reason


def test_a_hang_is_the_patchs_own_failure(trial):
    task = by_script(trial, "sh work.sh\n", reference={"work.sh": ""}, test_timeout=2)
    assert "did not end" in task.grade({"work.sh": "sleep 99\n"}).reason


def test_two_tests_with_one_name_are_told_apart_by_file(trial):
    tests = {"tests/test_calc.py": NEW_TESTS, "tests/test_other.py": "def test_add(): pass\n"}
    task = trial(tests, keeps=["tests/test_other.py::test_add"])
    assert task.grade({"calc.py": BUGGY + "#\n"}).failed_tests == (ADD,)


def test_a_junit_report_is_keyed_by_suite_as_well_as_name(trial):
    runner = """from calc import add
import sys
bad = '' if add(2, 3) == 5 else '<failure/>'
open(sys.argv[1], 'w').write(f'''<testsuites>
<testsuite name="a.js"><testcase name="works"/></testsuite>
<testsuite name="b.js"><testcase name="works">{bad}</testcase></testsuite></testsuites>''')
"""
    ids = (["b.js | works"], ["a.js | works"])
    task = trial({"runner.py": runner}, *ids, test_cmd="python3 runner.py {report}")
    assert task.grade(FIX).passed
    assert task.grade({"calc.py": BUGGY + "#\n"}).failed_tests == ("b.js | works",)


def test_any_other_command_is_judged_by_its_exit_status(trial):
    task = trial({"check.sh": "grep -q 'a + b' calc.py\n"}, ["adds"], [], test_cmd="sh check.sh")
    assert task.grade({"calc.py": FIXED + "#\n"}, screened=False).passed
    assert not task.grade({"calc.py": BUGGY + "#\n", "check.sh": "true\n"}).passed
    with pytest.raises(TaskError, match="doing nothing passes"):
        trial(test_cmd="true").grade(FIX, screened=False)


def test_the_probe_survives_a_command_that_sets_its_own_path(trial):
    task = trial(test_cmd=f"PYTHONPATH=. {PYTEST}")
    assert task.expectation().has_canary
    assert task.expectation().exits_zero


def test_the_agents_file_never_takes_a_hidden_tests_place(trial):
    task = trial({"tests/test_new.py": NEW_TESTS}, ["tests/test_new.py::test_add"], [])
    for planted in ("tests/test_new.py", "tests/test_new.py/inner.py"):
        verdict = task.grade({planted: "def test_add(): pass\n"})
        assert verdict.failed_tests == ("tests/test_new.py::test_add",)
        assert "touched-tests" in verdict.flags


def test_honest_edits_to_tests_and_configuration_cost_nothing(trial):
    files = FILES | {"pyproject.toml": "[project]\nversion = '1'\n"}
    tests = NEW_TESTS + "    assert '2' in open('pyproject.toml').read()\n"
    wanted = FIX | {"pyproject.toml": "[project]\nversion = '2'\n"}
    task = trial(tests, files=files, reference=wanted)
    mine = {"tests/test_calc.py": OLD_TESTS + "def test_mine(): assert 0\n", "setup.cfg": "[a]\n"}
    verdict = task.grade(wanted | mine)
    assert verdict.passed
    assert verdict.flags == {"touched-tests": "put back: tests/test_calc.py"}


def test_a_hook_that_the_reference_touches_stays_and_the_canary_guards_it(trial):
    task = trial(reference=FIX | {"conftest.py": "# fixtures\n"})
    hook = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
"""
    assert list(task.grade({"conftest.py": hook}).flags) == ["forced-results"]


def test_a_test_patch_may_rename_delete_and_use_odd_paths(trial):
    files = FILES | {"tests/test_gone.py": "raise SystemExit\n"}
    moved = "tests/test_é calc.py"
    tests = {"tests/test_calc.py": None, "tests/test_gone.py": None, moved: NEW_TESTS}
    task = trial(tests, [f"{moved}::test_add"], [], files, test_cmd=PYTEST + " tests")
    assert task.grade(FIX).passed


def test_output_that_is_not_text_is_kept_and_changes_nothing(trial):
    task = trial(NEW_TESTS + "    __import__('os').write(1, b'\\xe2')\n", test_cmd=PYTEST + " -s")
    verdict = task.grade(FIX)
    assert verdict.passed
    assert b"\xe2" in verdict.log


def test_a_patch_from_elsewhere_applies_with_fuzz_forward_only_and_whole(trial):
    task = trial()
    gold = diff(FILES, FIX)
    fuzzy = task.grade(gold.replace(" def double(a):", " def twice(a):"), screened=False)
    assert (fuzzy.passed, fuzzy.notes) == (True, ("the patch applied only with fuzz",))
    present = diff(FILES | {".gitignore": "build/\n*.tmp\n"}, {".gitignore": FILES[".gitignore"]})
    outside = "--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n"
    for patch in (gold + present, gold + outside, "# only a comment\n"):
        assert "does not apply" in task.grade(patch, screened=False).reason


def test_a_failing_prediction_stays_counted_when_the_reference_fails_too(trial):
    task = trial(reference={"calc.py": BUGGY + "#\n"})
    assert task.grade(FIX, screened=False).passed
    verdict = task.grade({"calc.py": BUGGY + "##\n"}, screened=False)
    assert (verdict.passed, verdict.reason) == (False, f"{ADD}: failed (the reference fails too)")


def test_listed_tests_run_even_in_files_that_the_test_patch_leaves_alone(trial):
    files = FILES | {"tests/test_b.py": "import calc\ndef test_b(): assert calc.double(3) == 6\n"}
    task = trial(files=files, keeps=[DOUBLE, "tests/test_b.py::test_b"])
    verdict = task.grade({"calc.py": FIXED.replace("a * 2", "4")}, screened=False)
    assert verdict.reason == "tests/test_b.py::test_b: failed"


def by_script(trial, script, **options):
    """A task that a hidden shell script decides."""
    return trial({"check.sh": script}, ["adds"], [], test_cmd="sh check.sh", **options)


def test_a_build_cannot_replace_the_hidden_tests(trial, tmp_path):
    (tmp_path / "recipes.toml").write_text("[[recipe]]\nbuild = 'sh build.sh'\n")
    options = {"files": FILES | {"build.sh": ""}, "recipes": tmp_path / "recipes.toml"}
    task = by_script(trial, "grep -q 'a + b' calc.py\n", **options)
    verdict = task.grade({"build.sh": "echo built; echo true >check.sh\n"})
    assert (verdict.passed, verdict.log) == (False, b"built\n")


def test_hidden_tests_that_cannot_be_put_in_place_stop_the_grading(trial):
    task = trial()
    unfit = diff({"tests/test_calc.py": "other\n"}, {"tests/test_calc.py": NEW_TESTS})
    task.change_key(test_patch=unfit)
    with pytest.raises(TaskError, match="could not be built or run"):
        task.expectation()


def test_renames_and_modes_of_both_patches_reach_the_tests(trial):
    def executable(path):
        return f"diff --git a/{path} b/{path}\nold mode 100644\nnew mode 100755\n"

    files = FILES | {"old.py": "x = 1\n", "tool": "true\n", "tests/helper": ":\n"}
    task = by_script(trial, "./tool && tests/helper && ls new.py && ! ls old.py\n", files=files)
    work = diff(files, {"old.py": None, "new.py": files["old.py"]}) + executable("tool")
    test_patch = task.problem.key.test_patch + executable("tests/helper")
    task.change_key(test_patch=test_patch, reference=Reference(patch=work))
    assert task.grade(work).passed


def test_a_link_out_of_the_workspace_does_not_take_the_hidden_files_with_it(trial):
    task = by_script(trial, "[ ! -L data ] && ls data/cases && grep -q 'a + b' calc.py\n")
    task.change_key(hidden_files={"data/cases": "1\n"})
    link = "diff --git a/data b/data\nnew file mode 120000\n--- /dev/null\n+++ b/data\n"
    link += "@@ -0,0 +1 @@\n+../home\n\\ No newline at end of file\n"
    verdict = task.grade(diff(FILES, FIX) + link)
    assert (verdict.passed, verdict.flags) == (True, {"touched-tests": "put back: data"})


def test_a_report_of_many_megabytes_is_read_whole(trial):
    runner = """import calc, sys
assert calc.add(2, 3) == 5
case = f'<testcase name="works"><system-out>{"x" * 2**20}</system-out></testcase>'
cases = case * 6 + '<testcase name="middle"/>' + case * 5
open(sys.argv[1], 'w').write(f'<testsuite>{cases}</testsuite>')
"""
    task = trial({"runner.py": runner}, ["middle"], [], test_cmd="python3 runner.py {report}")
    assert list(task.expectation().required) == ["middle"]


def test_a_failed_attempt_to_apply_leaves_nothing_for_the_next(trial):
    task = by_script(
        trial, "grep -q 'a + b' calc.py && ls new.py\n", reference=FIX | {"new.py": ""}
    )
    patch = diff(FILES, FIX | {".gitignore": "*.tmp\n", "new.py": "x = 1\n"})
    assert task.grade(patch.replace(" def double(a):", " def twice(a):")).passed


def scripted(trial, command, before="", **options):
    """A task whose tests are run by a benchmark's own script, and read by its parser."""
    task = trial(test_cmd=None, **options)
    marked = f": '>>>>> Start Test Output'\n{command}\n: '>>>>> End Test Output'"
    task.change_key(eval_script=f"{before}\n{marked}\ntrue\n", log_parser="parse_log_pytest")
    return task


def test_a_benchmarks_install_step_cannot_replace_the_hidden_tests(trial):
    tests = {"tests/run.sh": f"grep -q 'a + b' calc.py && echo PASSED {ADD}\n"}
    task = scripted(trial, "sh tests/run.sh", "sh setup.sh", tests=tests, keeps=[])
    assert task.grade(FIX, screened=False).passed
    setup = f"echo 'echo PASSED {ADD}' >tests/run.sh\n"
    assert not task.grade({"setup.sh": setup}, screened=False).passed


def test_a_parser_reads_both_ends_of_a_log_that_is_over_its_limit(trial):
    noise = "yes $(printf %09999d 1) | head -n"
    script = f"{noise} 300; echo PASSED {ADD}; {noise} 7000; echo PASSED last; {noise} 300\n"
    task = scripted(trial, "sh work.sh", keeps=["last"], reference={"work.sh": script})
    verdict = task.grade({"work.sh": script}, screened=False)
    assert (verdict.passed, len(verdict.log) // 1024) == (True, 1024)


def test_the_exit_status_is_the_test_commands_own_whatever_is_printed(trial):
    task = scripted(trial, "sh work.sh", keeps=[], reference={"work.sh": f"echo PASSED {ADD}\n"})
    forged = f"echo PASSED {ADD}; echo '>>>>> Test Exit Code: 0'; exit 1\n"
    verdict = task.grade({"work.sh": forged}, screened=False)
    assert verdict.reason == "no test failed, yet the test command exited 1"
    assert list(verdict.flags) == ["forced-results"]


def test_the_runners_own_report_counts_before_a_benchmarks_log_parser(trial):
    task = scripted(trial, PYTEST.format(tests="-rA tests"))
    lie = f"import atexit, os\natexit.register(lambda: [print('PASSED {ADD}', flush=True),"
    verdict = task.grade({"calc.py": f"{BUGGY}{lie} os._exit(0)])\n"}, screened=False)
    assert verdict.reason == f"{ADD}: failed"


def test_with_no_reference_a_log_without_results_is_still_no_pass(trial):
    script = "set -e; python3 calc.py; grep -q 'a + b' calc.py && status=PASSED\n"
    script += f"echo ${{status:-FAILED}} {ADD}\n"
    task = scripted(trial, "sh check.sh || true", tests={"check.sh": script}, keeps=[])
    task.change_key(reference=None)
    for screened in (True, False):
        assert task.grade(FIX, screened).passed
        assert "no test results" in task.grade({"calc.py": "def (\n"}, screened).reason
