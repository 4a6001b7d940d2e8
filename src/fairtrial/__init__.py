"""A benchmark runner for coding agents whose numbers can be believed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fairtrial.runner.agent.conversation import Call as Call
    from fairtrial.runner.agent.conversation import Result as Result
    from fairtrial.runner.agent.guards.hooks import Guard as Guard
    from fairtrial.runner.api import grade as grade
    from fairtrial.runner.api import run as run
    from fairtrial.runner.driving.execution import Incomplete as Incomplete
    from fairtrial.runner.registry import Plugin as Plugin
    from fairtrial.runner.report.model import Report as Report
    from fairtrial.runner.report.results import Results as Results
    from fairtrial.runner.report.results import load as load
    from fairtrial.runner.store.rows import Artifacts as Artifacts
    from fairtrial.runner.store.rows import Row as Row
    from fairtrial.runner.traces import grade_traces as grade_traces
    from fairtrial.suites.errors import FairtrialError as FairtrialError
    from fairtrial.suites.errors import InputError as InputError

# Imported on first use, so that `fairtrial --help` loads none of it.
_HOMES = {
    "Artifacts": "runner.store.rows",
    "Call": "runner.agent.conversation",
    "FairtrialError": "suites.errors",
    "Guard": "runner.agent.guards.hooks",
    "Incomplete": "runner.driving.execution",
    "InputError": "suites.errors",
    "Plugin": "runner.registry",
    "Report": "runner.report.model",
    "Result": "runner.agent.conversation",
    "Results": "runner.report.results",
    "Row": "runner.store.rows",
    "grade": "runner.api",
    "grade_traces": "runner.traces",
    "load": "runner.report.results",
    "run": "runner.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairtrial' has no attribute {name!r}")
    return getattr(import_module(f"fairtrial.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *_HOMES]
