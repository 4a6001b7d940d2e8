"""Rows of each public benchmark, run by the commands that its own harness would use."""

import pickle
import subprocess
import sys

import cloudpickle
import pytest
from asking import most_isolated_local, preparing
from projects import BUGGY, FILES, FIXED, NEW_TESTS, diff, row, write_lines

import fairtrial
from fairtrial.errors import InputError
from fairtrial.images.recipes import Recipe
from fairtrial.runner.commands.request import Request
from fairtrial.runner.identity import planned_task
from fairtrial.runner.verifiers.hidden_tests import commands
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import Task

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -rA"
WRONG, BROKEN = BUGGY + "#\n", "def (\n"
# It passes only once a build step has copied the patched file.
BUILT = "grep -q 'a + b' built.py"
BUILD = "cp calc.py built.py"
ONE_TEST = {"FAIL_TO_PASS": ["adds"], "PASS_TO_PASS": []}
PRO_PARSER = """import json, sys
names = open(sys.argv[1]).read().split()
json.dump({"tests": [{"name": n, "status": "PASSED"} for n in names]}, open(sys.argv[3], "w"))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def load(tmp_path):
    def load_row(harness=(), **fields):
        suite = write_lines(tmp_path / "suite.jsonl", [row("a" * 40) | fields])
        return Request.of(suite=str(suite), harness=harness).suite[0]

    return load_row


def verdicts(problem, *sources, files=FILES):
    """The verdict on each text for calc.py, after the screen, in a workspace with no image."""
    problem = problem.model_copy(update={"task": Task(id="t", statement="Fix it.", files=files)})
    with preparing(most_isolated_local()) as preparer, preparer.prepare(problem) as task:
        patches = (diff(files, {"calc.py": source}).encode() for source in sources)
        return [task.verifier.grade(Submission(patch)) for patch in patches]


def passes(problem, *sources):
    return [each.passed for each in verdicts(problem, *sources)]


def test_rebench_installs_and_then_runs_only_the_patched_tests(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "swebench.harness.log_parsers", None)
    files = FILES | {"tests/test_other.py": "raise SystemExit\n"}
    tests = NEW_TESTS + "    import built, os\n    assert os.environ['MODE'] == 'on'\n"
    config = {"test_cmd": PYTEST, "log_parser": "parse_log_pytest", "install": f"{BUILD}; false"}
    problem = load(
        install_config=config | {"eval_commands": ["export MODE=on$UNSET", "cd /"]},
        test_patch=diff(files, {"tests/test_calc.py": tests, "tests/data.json": "{}"}),
    )
    right, broken = verdicts(problem, FIXED, BROKEN, files=files)
    assert (right.passed, broken.passed) == (True, False)
    assert problem.task.published_image == "swerebench/sweb.eval.x86_64.acme_1776_calc-1:latest"


def test_rebench_v2_takes_a_parser_from_its_harness_and_ignores_durations(load, tmp_path):
    parser = "from lib.agent.words import OK\ndef parse_mine(log):\n"
    parser += "    return {line[3:]: OK for line in log.splitlines() if line[:3] == 'ok '}\n"
    package = {"__init__.py": "", "agent/__init__.py": "", "agent/words.py": "OK = 'PASSED'\n"}
    write(tmp_path / "clone/lib", package | {"agent/log_parsers.py": parser})
    config = {"test_cmd": [BUILD, BUILT, 'echo "ok adds ($$ ms)"'], "log_parser": "parse_mine"}
    fields = ONE_TEST | {"FAIL_TO_PASS": ["adds (0.5 ms)"], "install_config": config}
    problem = load([tmp_path / "clone"], **fields)
    assert passes(problem, FIXED, WRONG) == [True, False]

    use = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['parse_mine']('ok a'))"
    sent = cloudpickle.dumps(problem.key.harness.supplied.functions)
    assert subprocess.check_output([sys.executable, "-c", use], input=sent) == b"{'a': 'PASSED'}\n"


def test_an_edited_parser_is_another_grader_of_the_same_task(load, tmp_path):
    planned = []
    for result in ("{}", "{'a': 'PASSED'}"):
        write(tmp_path, {"mine.py": f"def parse_mine(log): return {result}\n"})
        problem = load([tmp_path / "mine.py"], eval_script="true", log_parser="parse_mine")
        planned.append(planned_task(problem, Recipe(), "version", regradable=True))
    assert planned[0].hash == planned[1].hash
    assert planned[0].grader != planned[1].grader


def test_live_runs_its_test_cmds_on_its_own_image(load):
    problem = load(test_cmds=["echo $UNSET", PYTEST], log_parser="pytest", repo="psf/requests")
    assert passes(problem, FIXED, BROKEN) == [True, False]
    sent = pickle.loads(pickle.dumps(problem))
    assert sent.task.published_image == "starryzhang/sweb.eval.x86_64.acme_1776_calc-1:latest"


def test_a_live_rows_own_parser_reads_what_is_printed_and_runs_in_the_sandbox(load):
    parser = "import sys\nassert 'fairtrial' not in sys.modules\n"
    parser += "def parser(log):\n    return dict(line.split() for line in log.splitlines())\n"
    test = f"echo not for the parser; {BUILT} && echo adds pass >out || echo adds fail >out"
    problem = load(
        rebuild_cmds=[BUILD],
        test_cmds=[test],
        print_cmds=["cat out"],
        log_parser=parser,
        **ONE_TEST,
    )
    assert [each.reason for each in verdicts(problem, FIXED, WRONG)] == [None, "adds: failed"]


def test_pro_runs_the_script_and_parser_of_its_repository(load, tmp_path):
    script = f'[ "$1 $MODE" = "a,b on" ] || exit\necho adds >&2\n{BUILD}\n{BUILT} && echo adds\n'
    clone = {
        "run_scripts/acme__calc-1/run_script.sh": script,
        "run_scripts/acme__calc-1/parser.py": PRO_PARSER,
        "dockerfiles/instance_dockerfile/acme__calc-1/Dockerfile": 'FROM x\nENV MODE="on"\n',
    }
    fields = {"before_repo_set_cmd": "", "selected_test_files_to_run": "['a', 'b']"} | ONE_TEST
    problem = load([write(tmp_path / "clone", clone)], dockerhub_tag="acme.calc-1", **fields)
    assert passes(problem, FIXED, WRONG) == [True, False]
    assert problem.task.published_image == "jefzda/sweap-images:acme.calc-1"


def test_an_older_multilingual_row_takes_its_commands_from_swebench_4(load, tmp_path):
    spec = {"build": [BUILD], "test_cmd": [f"{BUILT} && echo '--- PASS: adds (0.00s)'"]}
    table = f"MAP_REPO_VERSION_TO_SPECS_C = {{'gin-gonic/gin': {{'1': {spec!r}}}}}\n"
    clone = write(tmp_path / "clone", {"swebench/harness/constants/c.py": table})
    problem = load([clone], repo="gin-gonic/gin", version="1", **ONE_TEST)
    assert passes(problem, FIXED, WRONG) == [True, False]


def test_gyms_mypy_selects_cases_by_name(load):
    cases = diff(FILES, {"test-data/unit/check-a.test": "[case testA]\nx\n[case testB]\n"})
    key = load(repo="python/mypy", test_patch=cases).key
    assert commands.harness_command(key, Recipe()).endswith("pytest -n0 -rA -k 'testA or testB'")


def test_old_django_is_imported_from_the_checkout(load):
    runner = "import sys, unittest\nunittest.main(None, argv=[sys.argv[0], sys.argv[-1]])\n"
    test = "import calc, unittest\nclass T(unittest.TestCase):\n"
    test += "    def test_add(self): assert calc.add(2, 3) == 5\n"
    ids = {"FAIL_TO_PASS": ["test_add (test_calc.T)"], "PASS_TO_PASS": []}
    files = FILES | {"tests/runtests.py": runner}
    test_patch = diff(files, {"tests/test_calc.py": test})
    problem = load(repo="django/django", version="2.2", test_patch=test_patch, **ids)
    command = commands.with_test_command(problem, Recipe()).test_cmd
    command = command.replace("python ", "python3 ")
    key = problem.key.model_copy(update={"test_cmd": command})
    assert verdicts(problem.model_copy(update={"key": key}), FIXED, files=files)[0].passed


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"eval_script": "true", "log_parser": "parse_log_jq"}, r"fairtrial\[swebench\]"),
        (
            {"install_config": {"test_cmd": ["x"], "log_parser": "parse_log_dart"}},
            "dart.*--harness",
        ),
        ({"install_config": {"test_cmd": ["x"], "log_parser": "parse_log_maven"}}, "rebench-V2"),
        ({"before_repo_set_cmd": ""}, "SWE-bench_Pro-os"),
    ],
)
def test_a_missing_parser_stops_a_run_before_it_starts(tmp_path, monkeypatch, fields, words):
    monkeypatch.setitem(sys.modules, "swebench.harness.log_parsers", None)
    suite = write_lines(tmp_path / "suite.jsonl", [row("a" * 40, **fields)])
    options = {"suite": str(suite), "out": tmp_path / "run", "sandbox": "local"}
    with pytest.raises(InputError, match=f"acme__calc-1: .*{words}"):
        fairtrial.run(variants="gold", **options)
    with pytest.raises(InputError, match=words):
        fairtrial.grade("gold", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("files", "named", "words"),
    [
        ({}, "absent.py", "does not exist"),
        ({"a/README": ""}, "a", "holds none of"),
        ({"a.py": "x = 1\n"}, "a.py", "defines no function"),
        ({"a.py": "\ndef (\n"}, "a.py", r"a\.py:2: SyntaxError"),
    ],
)
def test_a_bad_harness_says_what_is_wrong(load, tmp_path, files, named, words):
    with pytest.raises(InputError, match=words):
        load([write(tmp_path, files) / named])
