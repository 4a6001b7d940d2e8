"""Calls the `check` of the task named in the arguments, from the tasks.py beside this file.

Exit status 0 passes, 1 fails and 70 says that the check raised. The last line printed is why.
"""

import importlib.abc
import importlib.machinery
import os
import runpy
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock

PASSED, FAILED, RAISED = 0, 1, 70


class StandIn(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A plugin imports fairtrial, which is not installed here and which no check needs."""

    def find_spec(self, name, path, target=None):
        if name.split(".")[0] == "fairtrial":
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec, Guard=object)

    def exec_module(self, module):
        pass


def verdict(name, workspace):
    try:
        sys.meta_path.insert(0, StandIn())
        tasks = runpy.run_path(str(Path(__file__).with_name("tasks.py")))["TASKS"]
        del sys.meta_path[0]
        check = next(task["check"] for task in tasks if task["name"] == name)
        sys.path.append(str(workspace))
        answer = check(workspace)
    except Exception as error:
        traceback.print_exc()
        frames = traceback.extract_tb(error.__traceback__)
        places = [frame.filename for frame in frames] + [getattr(error, "filename", None)]
        # What the agent's code raised, or a file of the workspace caused, is the work's failure.
        by_work = any(workspace in Path(str(place)).parents for place in places)
        by_work |= isinstance(error, AssertionError)
        return FAILED if by_work else RAISED, "the check raised {!r}".format(error)
    if answer is True:
        return PASSED, "passed"
    if isinstance(answer, str) and answer.strip():
        return FAILED, answer
    return FAILED, "the check returned {!r}".format(answer)


def main():
    # The check runs in a child, so that code under test which exits with 0 has not thereby passed.
    with tempfile.TemporaryFile() as report:
        if not os.fork():
            try:
                status, reason = verdict(sys.argv[1], Path.cwd())
                report.write("{} {}".format(status, reason).encode(errors="replace"))
                report.flush()
                sys.stdout.flush()
            finally:
                os._exit(0)
        os.wait()
        report.seek(0)
        said = report.read().decode() or "{} the check exited before it answered".format(FAILED)
    status, reason = said.split(" ", 1)
    sys.stdout.buffer.write(b"\n" + " ".join(reason.split()).encode() + b"\n")
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
