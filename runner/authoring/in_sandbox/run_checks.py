"""Runs a suite's code checks on one session. The last line printed is the reason."""

import copy
import json
import os
import runpy
import sys
import traceback

BROKE = 70
KEY = os.environ["FAIRTRIAL_KEY"]


def read(name):
    with open(os.path.join(KEY, name), "rb") as file:
        return file.read().decode("utf-8", "replace")


def finish(status, reason):
    sys.stderr.flush()
    print("\n" + " ".join(reason.split()).encode("ascii", "backslashreplace").decode()[:300])
    sys.exit(status)


def world(name, status):
    try:
        return json.loads(read(name))
    except (ValueError, RecursionError):
        finish(status, "`observe` printed no JSON at the %s: %s" % (name, read(name)[-200:]))


# A world that could be read at the start and cannot now is the agent's doing.
start = {"world": world("start", BROKE), "output": ""}
end = {"world": world("end", 1), "output": read("output")}
case = json.loads(read("case.json"))
failures, broken = [], []
for file_name in sorted(os.listdir(os.path.join(KEY, "checks"))):
    name = file_name[: -len(".py")]
    try:
        check = runpy.run_path(os.path.join(KEY, "checks", file_name))["check"]
        result = check(*copy.deepcopy((start, end, case)))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], bool)):
            raise TypeError("expected (bool, detail), not %.80r" % (result,))
    except BaseException as error:
        traceback.print_exc()
        broken.append("check %s raised %s: %.200s" % (name, type(error).__name__, error))
        continue
    print("\ncheck %s %s: %.500a" % (name, "passed" if result[0] else "failed", result[1]))
    if not result[0]:
        failures.append("%s: %s" % (name, result[1]))
if failures:
    finish(1, "; ".join(failures))
# Only now, or work that has plainly failed could escape into the ledger by upsetting a check.
if broken:
    finish(BROKE, broken[0])
finish(0, "every check passed")
