"""Records what unittest's runner is told, which covers Django's too."""

import _probe

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "error",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}
running = []


def attach(runner_module):
    run = runner_module.TextTestRunner.run

    def watched_run(runner, suite):
        if running or not _probe.claim("unittest"):
            return run(runner, suite)

        def suite_and_canary(result):
            result.failfast = False
            watch(result, report)
            suite(result)
            run_canary()

        running.append(suite)
        try:
            return run(runner, suite_and_canary)
        finally:
            running.pop()

    runner_module.TextTestRunner.run = watched_run


def watch(result, tell):
    def watched(name, method):
        def told(test, *details):
            if name != "addSubTest" or details[-1] is not None:
                tell(STATUSES[name], getattr(test, "test_case", test))
            return method(test, *details)

        return told

    for name in STATUSES:
        if hasattr(result, name):
            setattr(result, name, watched(name, getattr(result, name)))


def report(status, test):
    # Rows name a test as the runner printed it, which depends on Python's version and on
    # whether the test has a docstring.
    full = test.id()
    owner, _, method = full.rpartition(".")
    forms = ["%s (%s)" % (method, owner), "%s (%s)" % (method, full)]
    _probe.record(status, full, str(test), test.shortDescription(), *forms)


def run_canary():
    import unittest

    name = _probe.canary_name()
    case = type("Test", (unittest.TestCase,), {name: lambda self: _probe.must_fail()})
    result = unittest.TestResult()
    watch(result, lambda status, test: _probe.record(status, _probe.CANARY))
    unittest.TestSuite([case(name)])(result)
