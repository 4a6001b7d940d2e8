"""Decides whether an agent had a fair run. Only then can its session count as a failure."""

import re
from dataclasses import replace

from fairtrial.errors import InfrastructureError
from fairtrial.runner.agents.protocol import Briefing, Ending
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Halt
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task

# Most faults of set-up show by the second call, which is the first to carry a history.
CALLS_TO_PROVE = 2

_LOGGED_CHARACTERS = 20_000
# A shell's statuses for a command that cannot be run, and for one that is not there.
_CANNOT_RUN = ("exit 126", "exit 127")
# How an interpreter or a parser of options ends when the program never began its work.
_START_UP_ERROR = re.compile(
    r"can't open file|cannot open \S+: No such file|No module named|Cannot find module"
    r"|ImportError|error while loading shared libraries|Argument list too long"
    r"|unrecognized (arguments|option)|unknown option|unexpected argument|No such option"
)


class FalseStart(InfrastructureError):
    """The agent never got to work: it did not start, or its first or second call was refused."""


class NoRoom(FalseStart):
    """Not even the first prompt fitted, which may be true of this one task alone."""


class Unserved(FalseStart):
    """No session will be served until the user acts, as with a wrong key or no credit."""


def run_fairly(briefing: Briefing, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
    """Runs an agent of any kind. Raises InfrastructureError unless its ending is its own."""
    try:
        ending = briefing.variant.agent(briefing).run(task, sandbox, budget)
    except Halt as halt:
        ending = Ending(halt.stop, detail=halt.detail)
    except Fault as fault:
        ending = Ending(fault=fault)
    models = briefing.variant.models
    model = models[0].name if models and not ending.worked_alone else None
    served = sum(not (usage.lost or usage.side) for usage in budget.usages)
    try:
        return replace(ending, stop=fair_stop(ending, model, served))
    except InfrastructureError as error:
        # No trace is stored for such a session, so its log gets what the agent printed.
        printed = [event["text"] for event in briefing.trace.events if event["kind"] == "output"]
        error.add_note("".join(printed)[-_LOGGED_CHARACTERS:])
        raise


def fair_stop(ending: Ending, model: str | None, served: int) -> str:
    """`model` is the one that the agent needs, and `served` counts the replies that it got."""
    stop, fault = ending.stop, ending.fault
    if fault and fault.needs_the_user:
        raise Unserved(str(fault))
    if fault and not fault.agents_own:
        early = served < CALLS_TO_PROVE and not fault.transient
        raise (FalseStart if early else InfrastructureError)(str(fault))
    if fault and stop not in ("tokens", "time"):
        stop = fault.kind.value
    if served or stop == "refusal":
        return stop
    detail = str(fault or ending.detail)
    said = f": {detail}" if detail else ""
    if stop in _CANNOT_RUN or (stop.startswith("exit") and _START_UP_ERROR.search(detail)):
        raise FalseStart(f"its command did not start ({stop}){said}")
    if model is None:
        return stop
    if stop == "tokens":
        raise NoRoom("its first prompt is over --max-tokens")
    if stop == "context":
        raise NoRoom(f"its first prompt does not fit {model}{said}")
    raise FalseStart(f"it made no call to {model}, and ended with `{stop}`{said}")
