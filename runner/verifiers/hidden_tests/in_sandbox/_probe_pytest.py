"""A pytest plugin that records each result, and ends the session with the canary."""

import gc

import _probe

state = {"config": None, "canary": None}


def attach(config_module):
    if not hasattr(config_module, "default_plugins"):
        return
    state["module"], state["plugins"] = config_module, config_module.default_plugins
    config_module.default_plugins = tuple(config_module.default_plugins) + (__name__,)


def first(hook):
    hook.pytest_impl = {"tryfirst": True}
    return hook


@first
def pytest_load_initial_conftests():
    # So far there is only pytest itself, which the collector would search again and again.
    if hasattr(gc, "freeze") and _probe.state["runner"] is None:
        gc.freeze()


@first
def pytest_configure(config):
    state["module"].default_plugins = state["plugins"]
    if _probe.claim("pytest"):
        state["config"] = config
        # With -x, a failure outside the lists would hide the listed tests that follow it.
        config.option.maxfail = 0
        config.option.exitfirst = False
        config.option.continue_on_collection_errors = True
        # xdist's workers would run the tests without the canary.
        if hasattr(config.option, "dist"):
            config.option.dist, config.option.tx, config.option.numprocesses = "no", [], None


def pytest_collectreport(report):
    if state["config"] and report.failed:
        _probe.record("error", _probe.COLLECTION)


@first
def pytest_report_teststatus(report):
    # It stays out of the counts that pytest prints.
    return ("", "", "") if report.nodeid == state["canary"] and report.passed else None


@first
def pytest_collection_finish(session):
    import pytest

    if session.config is not state["config"]:
        return
    modules = [item.getparent(pytest.Module) for item in session.items]
    modules = [module for module in modules if type(module) is pytest.Module]
    if not modules:
        return
    module, name = modules[-1], _probe.canary_name()
    scope = {"check": _probe.must_fail, "__name__": module.obj.__name__}
    exec(compile("def %s(): check()" % name, module.obj.__file__, "exec"), scope)
    if hasattr(pytest.Function, "from_parent"):
        canary = pytest.Function.from_parent(module, name=name, callobj=scope[name])
    else:
        canary = pytest.Function(name, parent=module, callobj=scope[name])
    canary.repr_failure = lambda *_, **__: ""
    state["canary"] = canary.nodeid
    session.items.append(canary)


def pytest_runtest_logreport(report):
    record(report)
    yield


# As a wrapper it comes even before the session's own count of failures.
pytest_runtest_logreport.pytest_impl = {"hookwrapper": True}


def record(report):
    config = state["config"]
    if config is None or (report.passed and report.when != "call"):
        return
    if report.failed:
        status = "failed" if report.when == "call" else "error"
    elif report.skipped:
        status = "xfailed" if hasattr(report, "wasxfail") else "skipped"
    elif report.passed and not hasattr(report, "context"):
        status = "passed"
    else:
        # A rerun, or a subtest that passed: neither is the test's own result.
        return
    if report.nodeid != state["canary"]:
        printed = getattr(config, "cwd_relative_nodeid", str)(report.nodeid)
        _probe.record(status, report.nodeid, printed)
    elif report.when != "teardown":
        _probe.record(status, _probe.CANARY)
        # The exit status belongs to the real tests.
        report.outcome = "passed"
