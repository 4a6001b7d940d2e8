"""Which runner a task uses, and the command that makes it run every listed test."""

import re
import shlex
from collections.abc import Iterable
from pathlib import PurePosixPath

from fairtrial.errors import TaskError
from fairtrial.images.recipes import Recipe
from fairtrial.runner.verifiers.hidden_tests.languages import preferred_runner
from fairtrial.suites.diffs import file_changes
from fairtrial.suites.harness import PATCHED_TESTS
from fairtrial.suites.task import AnswerKey, Problem
from fairtrial.suites.test_paths import is_test_file

JUNIT_REPORT = "junit.xml"
_RUNNER_IN_COMMAND = {
    "junit": r"\{report\}",
    "pytest": r"\bpy\.?test\b",
    "django": r"tests/runtests\.py|manage\.py\s+test|django(-admin(\.py)?)?\s+test",
    "sympy": r"\bbin/test\b",
    "unittest": r"-m\s*unittest\b",
}
_DEFAULT_COMMANDS = {
    "pytest": "python -m pytest -rA {tests}",
    "django": "python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1 {tests}",
    "unittest": "python -m unittest -v {tests}",
    "sympy": "PYTHONWARNINGS=ignore python bin/test -C --verbose {tests}",
    "go": "go test ./...",
    "cargo": "cargo test --offline --tests",
}
# Up to 2.2, the official images hold an installed copy of Django, which a patch does not change.
# The last variable stands for --parallel, which some of those versions lack.
_OLD_DJANGO = (
    'PYTHONPATH="$PWD" PYTHONIOENCODING=utf8 DJANGO_TEST_PROCESSES=1 '
    "python tests/runtests.py --verbosity 2 --settings=test_sqlite {tests}"
)
# The harnesses pass the test command every file of the test patch that has none of these endings.
_DATA_FILE = re.compile(r"(csv|\.(json|png|txt|md|jpe?g|pkl|ya?ml|toml))$")
_IMPORT_ROOTS = ["", "src/", "test/", "tests/"]
_UNITTEST_ID = re.compile(r"\w+ \(([\w.]+)\)|(\w+(?:\.\w+){2,})")
_START_MARKER = re.compile(r"(?m)^.*>>>>> Start Test Output.*$")
_END_MARKER = re.compile(r"(?m)^.*>>>>> End Test Output.*$")


def runner_named_in(command: str) -> str | None:
    # These programs mention a runner without running it.
    command = re.sub(r"(?<![\w./-])([ef]?grep|echo|printf|cat|ls|pip3?) [^;&|\n]*", "", command)
    found = (name for name, sign in _RUNNER_IN_COMMAND.items() if re.search(sign, command))
    return next(found, None)


def with_test_command(problem: Problem, recipe: Recipe) -> Recipe:
    """The recipe with its `test_cmd` and `runner` settled, from the row where it is silent."""
    key = problem.key
    if key.check:
        command, runner = key.check, runner_named_in(key.check)
    elif recipe.test_cmd:
        command, runner = recipe.test_cmd, recipe.runner or runner_named_in(recipe.test_cmd)
        ids_are_pytests = any(".py::" in test for test in key.fail_to_pass)
        if not recipe.runner and runner in ("junit", "django") and ids_are_pytests:
            runner = "pytest"
    elif key.eval_script and not recipe.builds:
        return recipe.model_copy(update={"runner": key.log_parser or "exit"})
    elif uses_harness(key, recipe) and key.harness.lacking:
        raise TaskError("suite", key.harness.lacking)
    elif uses_harness(key, recipe) and key.harness.tests:
        runner = recipe.runner or key.harness.parser or runner_named_in(key.harness.tests)
        return recipe.model_copy(update={"runner": runner or "exit"})
    elif key.test_cmd:
        command = key.test_cmd
        runner = recipe.runner or key.log_parser or runner_named_in(command)
    else:
        runner = recipe.runner or _runner_from_ids(problem)
        if runner not in _DEFAULT_COMMANDS:
            raise TaskError(
                "suite",
                "the row does not say how to run its tests: it needs the columns eval_script and "
                "log_parser, a recipe with a test_cmd, or for Multilingual, --harness",
            )
        command = _DEFAULT_COMMANDS[runner]
        if runner == "django" and re.fullmatch(r"[12]\.\d+", problem.task.version or ""):
            command = _OLD_DJANGO
    if not key.check:
        runner = preferred_runner(command, runner)
    return recipe.model_copy(update={"test_cmd": command, "runner": runner or "exit"})


def uses_harness(key: AnswerKey, recipe: Recipe) -> bool:
    """Whether the benchmark's harness, and not the user's recipe, says how the tests are run."""
    return not (recipe.test_cmd or (key.harness.image_only and recipe.builds))


def _runner_from_ids(problem: Problem) -> str | None:
    ids, name = problem.key.fail_to_pass + problem.key.pass_to_pass, problem.task.repo or ""
    if not ids or any(".py::" in test for test in ids):
        return "pytest"
    if re.search(r"(^|[/_])(django|sympy)$", name):
        return "django" if name.endswith("django") else "sympy"
    return "unittest" if any(re.fullmatch(r"test\w* \([\w.]+\)", test) for test in ids) else None


def test_files(key: AnswerKey, recipe: Recipe) -> set[str]:
    """Files that may hold listed tests. Ids are often not valid arguments, so files are run."""
    ids = key.fail_to_pass + key.pass_to_pass
    added = {change.path for change in file_changes(key.test_patch) if not change.deleted}
    added = set(filter(is_test_file, added))
    if recipe.runner in ("django", "unittest"):
        roots = ["tests/"] if "runtests.py" in (recipe.test_cmd or "") else _IMPORT_ROOTS
        dotted = {match[1] or match[2] for test in ids if (match := _UNITTEST_ID.fullmatch(test))}
        # An id ends in its class, or in its class and method.
        modules = {name.rsplit(".", cut)[0] for name in dotted for cut in (1, 2)}
        named = {f"{root}{module.replace('.', '/')}.py" for module in modules for root in roots}
        return named | {path for path in added if path.endswith(".py")}
    named = {test.partition("::")[0] for test in ids if "::" in test}
    named = {path for path in named if re.fullmatch(r"(?!\.\.)[^/\0][^\0]*\.\w+", path)}
    return named or {path for path in added if recipe.runner != "pytest" or path.endswith(".py")}


def test_command(recipe: Recipe, files: Iterable[str]) -> str:
    assert recipe.test_cmd is not None
    arguments = sorted(f"./{path}" if path.startswith("-") else path for path in files)
    if recipe.runner in ("django", "unittest"):
        root = "tests/" if "runtests.py" in recipe.test_cmd else "src/"
        stems = (PurePosixPath(path.removeprefix(root)).with_suffix("") for path in arguments)
        arguments = [".".join(stem.parts) for stem in stems]
    command = re.sub(r"""(["']?)\{tests\}\1""", lambda _: shlex.join(arguments), recipe.test_cmd)
    return keeping_the_probe(command.replace("{report}", f'"$FAIRTRIAL_SCRATCH/{JUNIT_REPORT}"'))


def official_command(eval_script: str) -> str:
    """The script, handing over where its tests start, and ending with their exit status."""
    script, marked = _START_MARKER.subn("at_test_start", eval_script, count=1)
    start, call, tests = script.rpartition("at_test_start") if marked else ("", "", script)
    tests = _END_MARKER.sub("exit $?", keeping_the_probe(tests), count=1)
    return f"{start}{call or 'at_test_start'}\n{tests}"


def harness_command(key: AnswerKey, recipe: Recipe) -> str:
    """As `official_command`, for a row whose benchmark keeps the script in its harness."""
    patched = (change.path for change in file_changes(key.test_patch) if not change.deleted)
    arguments = shlex.join(path for path in patched if not _DATA_FILE.search(path))
    tests = keeping_the_probe(key.harness.tests).replace(PATCHED_TESTS, arguments)
    build = f"bash -ec {shlex.quote(recipe.build)} || exit 1" if recipe.build else ""
    steps = ["force_hidden_tests || exit 1", build, key.harness.prepare, "at_test_start", tests]
    return "\n".join(steps)


def keeping_the_probe(command: str) -> str:
    return re.sub(r"\bPYTHONPATH=", "PYTHONPATH=$FAIRTRIAL_PROBE:", command)
