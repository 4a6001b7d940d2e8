"""Runs a suite's code checks on an untouched world, with silence and then with each wording.

It prints one line of JSON: for each wording, every check's result, or what the check raised.
"""

import copy
import json
import os
import runpy

KEY = os.environ["FAIRTRIAL_KEY"]


def read(name):
    with open(os.path.join(KEY, name), "rb") as file:
        return json.loads(file.read().decode("utf-8", "replace"))


def result_of(file_name, output):
    # A check may read the reply from the file, as it could in a real session.
    with open(os.path.join(KEY, "output"), "wb") as file:
        file.write(output.encode("utf-8", "replace"))
    given = {"world": start, "output": ""}, {"world": end, "output": output}, case
    try:
        check = runpy.run_path(os.path.join(KEY, "checks", file_name))["check"]
        result = check(*copy.deepcopy(given))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], bool)):
            raise TypeError("expected (bool, detail), not %.80r" % (result,))
    except BaseException as error:
        return "%s: %.100s" % (type(error).__name__, error)
    return result[0]


start, end, case = read("start"), read("end"), read("case.json")
files = sorted(os.listdir(os.path.join(KEY, "checks")))
results = [[result_of(name, output) for name in files] for output in [""] + read("wordings.json")]
names = [name[: -len(".py")] for name in files]
print("\nresults of the wordings: " + json.dumps({"checks": names, "results": results}))
