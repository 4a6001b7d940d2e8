"""Tasks from a Python file: JSON tasks whose `check` may be a function of the workspace's path."""

import shlex
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_source, read_text
from fairtrial.records import Record
from fairtrial.suites.formats.json_tasks import JsonTask
from fairtrial.suites.task import CHECK_RAISED, Problem

_RUN_CHECK = Path(__file__).parent / "in_sandbox" / "run_check.py"


def import_file(path: Path) -> ModuleType:
    """Run a user's Python file, once for each content. The module is named for that content."""
    return _run(path, read_source(path))


@cache
def _run(path: Path, source: str) -> ModuleType:
    name = f"fairtrial_user_{digest(source)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", None) or 1
        message = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(f"{path}:{line}: {type(error).__name__}: {message}") from None
    finally:
        # What cannot be imported is pickled by value, which is how it reaches remote workers.
        del sys.modules[name]
    return module


def load_python_tasks(path: Path) -> list[Problem]:
    return module_problems(import_file(path))


def module_problems(module: ModuleType) -> list[Problem]:
    path, tasks = Path(module.__file__ or ""), getattr(module, "TASKS", None)
    if not isinstance(tasks, (list, tuple)) or not all(isinstance(task, dict) for task in tasks):
        raise InputError(f"{path}: expected TASKS, a list with one dict for each task")
    # The whole file goes to the grading sandbox, since a check may use anything in it.
    files = {"tasks.py": read_source(path), "run_check.py": read_text(_RUN_CHECK)}
    problems = []
    for index, fields in enumerate(tasks):
        is_function = callable(fields.get("check"))
        if is_function:
            name = shlex.quote(str(fields.get("name")))
            fields = fields | {"check": f'python3 -I "$FAIRTRIAL_KEY/run_check.py" {name}'}
        problem = Record(f"{path}: TASKS[{index}]", fields).parse(JsonTask).problem()
        if is_function:
            changes = {"grader_files": files, "check_error_status": CHECK_RAISED}
            problem = Problem(task=problem.task, key=problem.key.model_copy(update=changes))
        problems.append(problem)
    return problems
