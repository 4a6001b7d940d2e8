"""A benchmark runner for coding agents whose numbers can be believed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from fairtrial.errors import FairtrialError as FairtrialError
    from fairtrial.errors import InputError as InputError
    from fairtrial.runner.agents.built_in.guards.hooks import Guard as Guard
    from fairtrial.runner.api import grade as grade
    from fairtrial.runner.api import run as run
    from fairtrial.runner.commands.traces import grade_traces as grade_traces
    from fairtrial.runner.driver.execution import Incomplete as Incomplete
    from fairtrial.runner.models.conversation import Call as Call
    from fairtrial.runner.models.conversation import Result as Result
    from fairtrial.runner.plugins.registry import Plugin as Plugin
    from fairtrial.runner.report.model import Report as Report
    from fairtrial.runner.report.results import Results as Results
    from fairtrial.runner.report.results import load as load
    from fairtrial.runner.store.rows import Artifacts as Artifacts
    from fairtrial.runner.store.rows import Row as Row

# Imported on first use, so that `fairtrial --help` loads none of it.
_HOMES = {
    "Artifacts": "runner.store.rows",
    "Call": "runner.models.conversation",
    "FairtrialError": "errors",
    "Guard": "runner.agents.built_in.guards.hooks",
    "Incomplete": "runner.driver.execution",
    "InputError": "errors",
    "Plugin": "runner.plugins.registry",
    "Report": "runner.report.model",
    "Result": "runner.models.conversation",
    "Results": "runner.report.results",
    "Row": "runner.store.rows",
    "grade": "runner.api",
    "grade_traces": "runner.commands.traces",
    "load": "runner.report.results",
    "run": "runner.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairtrial' has no attribute {name!r}")
    return getattr(import_module(f"fairtrial.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *_HOMES]
