"""Where a guard can act in the loop, and what it sees there."""

import random
from dataclasses import dataclass, field

from fairtrial.runner.agents.built_in.tools import Workbench
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Call, Message, Model, Result
from fairtrial.runner.store.trace import Trace
from fairtrial.suites.task import Task


def session_random(seed: int, budget: Budget, purpose: str) -> random.Random:
    """The same numbers for every variant of a task and trial, wherever and whenever it runs."""
    return random.Random(f"{seed}/{budget.session.task}/{budget.session.trial}/{purpose}")


@dataclass
class AgentState:
    """What the loop and its guards share. A guard has it as `self.session`."""

    task: Task
    bench: Workbench
    budget: Budget
    trace: Trace
    seed: int
    system: str
    # `model` gives the next reply; it is `main_model` unless a guard has switched it.
    model: Model
    main_model: Model
    cheap_model: Model
    messages: list[Message] = field(default_factory=list)
    # What the user has asked so far: the statement, then the follow-ups.
    requests: list[str] = field(default_factory=list)
    last_words: str = ""

    def tell(self, text: str) -> None:
        self.messages.append(Message("user", text))


class Guard:
    """Override the hooks you need. Each session gets its own instance."""

    def __init__(self, name: str, session: AgentState) -> None:
        self.name, self.session = name, session

    def fire(self, text: str) -> str:
        """Count and trace one action of this guard. Returns the text."""
        self.session.trace.record_guard(self.name, text)
        return text

    def on_request(self) -> str | None:
        """The user has asked for something. Returns text to add to their message."""
        return None

    def before_step(self) -> str | None:
        """Returns a message for the model to see before its next reply."""
        return None

    def on_overflow(self) -> bool:
        """The prompt did not fit. Returns whether the history is now shorter."""
        return False

    def on_silence(self) -> str | None:
        """The reply had no tool call. Returns a message, or None to let the session end."""
        return None

    def on_call(self, call: Call) -> Call:
        """Returns the call as the loop should take it to have arrived."""
        return call

    def together(self, batch: list[Call], call: Call) -> bool:
        """Whether a read-only call may run at once with those just before it."""
        return False

    def before_call(self, call: Call) -> str | None:
        """Returns why the call is refused, or None to let it run."""
        return None

    def after_call(self, call: Call, result: Result) -> Result:
        """Returns the result as the model should see it. Refused calls come here too."""
        return result

    def before_finish(self) -> str | None:
        """Returns why `finish` is rejected, or None to accept it."""
        return None
