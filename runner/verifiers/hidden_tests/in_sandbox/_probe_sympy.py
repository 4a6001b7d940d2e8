"""Records what the reporter of sympy's bin/test is told."""

import os

import _probe

STATUSES = {
    "test_pass": "passed",
    "test_xpass": "passed",
    "test_fail": "failed",
    "test_exception": "error",
    "test_skip": "skipped",
    "test_xfail": "xfailed",
}


def attach(runtests):
    # In later versions one of the two modules only forwards to the other.
    if getattr(getattr(runtests, "SymPyTests", None), "__module__", "") != runtests.__name__:
        return
    run = runtests.SymPyTests.test

    def watched_run(tests, *arguments, **options):
        if _probe.claim("sympy"):
            name = _probe.canary_name()
            path = os.path.join(_probe.FOLDER, name + ".py")
            with open(path, "w") as file:
                file.write("import _probe\ndef %s():\n    _probe.must_fail()\n" % name)
            tests._testfiles.append(path)
            watch(tests._reporter, name)
        return run(tests, *arguments, **options)

    runtests.SymPyTests.test = watched_run


def watch(reporter, canary):
    passes = reporter.test_pass

    def watched(status, method):
        def told(*details, **options):
            name = getattr(getattr(reporter, "_active_f", None), "__name__", "")
            if name == canary:
                _probe.record(status, _probe.CANARY)
                return passes()
            path = reporter._active_file
            _probe.record(status, "%s::%s" % (path, name), name, "%s:%s" % (path, name))
            return method(*details, **options)

        return told

    for name, status in STATUSES.items():
        setattr(reporter, name, watched(status, getattr(reporter, name)))
