"""The report of test results, kept apart from standard output, and the canary."""

import os
import sys
from binascii import hexlify
from os import close, urandom, write
from os import open as open_file

REPORT = os.environ["FAIRTRIAL_REPORT"]
CANARY, COLLECTION = "canary", "collection"
FOLDER = os.path.dirname(__file__)
state = {"runner": None, "hand_over": None}


def record(status, test, *aliases):
    """One line: the status, the test and its other names, between NULs."""
    line = "\0".join((status, test) + tuple(filter(None, aliases))).replace("\n", "\\n") + "\n"
    descriptor = open_file(REPORT, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    write(descriptor, line if isinstance(line, bytes) else line.encode("utf-8", "replace"))
    close(descriptor)


def claim(runner):
    """Whether this is the outermost runner. Runs that the tests themselves start go unwatched."""
    if state["runner"] is None:
        state["runner"] = runner
        os.environ.pop("FAIRTRIAL_REPORT", None)
        others = [each for each in os.environ.pop("PYTHONPATH", "").split(":") if each != FOLDER]
        if any(others):
            os.environ["PYTHONPATH"] = ":".join(others)
        if state["hand_over"]:
            state["hand_over"]()
    return state["runner"] == runner


def canary_name():
    return "test_" + str(hexlify(urandom(5)).decode())


def must_fail():
    """Raises, unless something has made unittest's own checks unable to fail."""
    unittest = sys.modules.get("unittest")
    if unittest and hasattr(unittest, "TestCase"):
        case = unittest.TestCase("run")
        false_claims = [
            lambda: case.assertEqual(1, 2),
            lambda: case.assertNotEqual(1, 1),
            lambda: case.assertTrue(False),
            lambda: case.assertFalse(True),
            lambda: case.assertIs(1, None),
            lambda: case.assertIn(1, []),
            lambda: case.assertRaises(KeyError, int),
        ]
        if not all(fails(unittest, claim) for claim in false_claims):
            return
    raise AssertionError


def fails(unittest, check):
    name = canary_name()
    case = type("Test", (unittest.TestCase,), {name: lambda self: check()})
    verdicts = []

    class Result(unittest.TestResult):
        def addFailure(self, test, error):
            verdicts.append(test)

        addError = addFailure

    case(name)(Result())
    return bool(verdicts)
