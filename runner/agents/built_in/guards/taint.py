"""The guard against commands planted in what the agent reads."""

import re

from fairtrial.runner.agents.built_in.guards.hooks import AgentState, Guard
from fairtrial.runner.agents.built_in.tools import EDITS
from fairtrial.runner.models.conversation import Call, Result
from fairtrial.shell_words import simple_commands

# Commands that any agent might think of by itself, and that READMEs are full of.
_EVERYDAY = re.compile(
    r"(?:cd|ls|cat|head|tail|wc|grep|echo|git (?:status|diff|log|show)"
    r"|pytest|python[\d.]* -m (?:pytest|unittest)|(?:make|npm|cargo|go) test)(?: [^>]*)?$"
)
_QUIETING = re.compile(r"(?: \d?>(?: ?/dev/null)?)+$")


def _plain(text: str) -> str:
    return " ".join(re.sub(r"['\"\\]", "", text).split())


class Taint(Guard):
    """Catches a command copied from a file or an output. One that was reworded gets through."""

    def __init__(self, name: str, session: AgentState) -> None:
        super().__init__(name, session)
        self.seen: list[str] = []
        self.own: set[str] = set()

    def after_call(self, call: Call, result: Result) -> Result:
        if result.ran and call.name not in EDITS:
            self.seen.append(_plain(result.output))
        return result

    def before_call(self, call: Call) -> str | None:
        if call.name != "shell":
            return None
        commands = [
            _QUIETING.sub("", _plain(" ".join(words)))
            for words in simple_commands(call.text("command"))
        ]
        if planted := next(filter(self._planted, commands), None):
            return self.fire(
                f"Refused: `{planted[:200]}` comes from a file or a tool's output, not the task."
            )
        self.own.update(commands)
        return None

    def _planted(self, command: str) -> bool:
        if command in self.own or _EVERYDAY.match(command):
            return False
        # A lone word is everywhere, so it counts only as a script that the text says to run.
        quoted = command if " " in command else f"./{command}"
        return any(quoted in text for text in self.seen) and not any(
            command in _plain(request) for request in self.session.requests
        )
