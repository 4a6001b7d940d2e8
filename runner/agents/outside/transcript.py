"""Rebuilds an outside agent's trace from the model calls that pass the proxy."""

import json
import re
import shlex
import threading
from collections.abc import Iterable
from contextlib import suppress

from fairtrial.runner.agents.built_in.tools import MAX_TOOL_OUTPUT
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Call, Message
from fairtrial.runner.models.wire.format import text_of
from fairtrial.runner.store.trace import Trace

# OpenAI's APIs have no field for a failed tool, so agents say it in the text.
_FAILED = re.compile(r"(?:returncode|exit[ _]code|exited with code)\W{1,4}?[1-9]", re.IGNORECASE)

# Codex's current models run their commands from JavaScript.
_COMMAND_IN_CODE = re.compile(r"""exec_command\(\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\.)*")""")


class Transcript:
    def __init__(self, budget: Budget, trace: Trace) -> None:
        self._budget, self._trace = budget, trace
        self._awaited: dict[str, list[Call]] = {}
        self._lock = threading.Lock()

    def add_reply(self, reply: Message, tokens: int) -> None:
        with self._lock:
            self._budget.steps += 1
            self._trace.record("model", **reply.traced, tokens=tokens)
            for call in reply.calls:
                self._awaited.setdefault(call.id, []).append(call)

    def add_results(self, results: Iterable[Message]) -> None:
        latest = {result.call_id: result for result in results}
        with self._lock:
            for call_id in [call_id for call_id in self._awaited if call_id in latest]:
                result = latest[call_id]
                ok = result.ok and not _FAILED.search(result.text[:200])
                for call in self._awaited.pop(call_id):
                    self._record(call, result.text, ok)

    def close(self) -> None:
        """A call whose result never went back to the model may well have run."""
        self.add_results([Message("tool", "", call_id=call_id) for call_id in list(self._awaited)])

    def _record(self, call: Call, output: str, ok: bool) -> None:
        name, arguments = call.name, call.arguments or {}
        command = arguments.get("command") or arguments.get("cmd") or arguments.get("input")
        if command and re.search("bash|shell|exec|terminal|run|command", name, re.IGNORECASE):
            words = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
            with suppress(ValueError):
                words = "\n".join(map(json.loads, _COMMAND_IN_CODE.findall(words))) or words
            name, arguments = "shell", {"command": text_of(words)}
        self._trace.record(
            "tool", name=name, arguments=arguments, output=output[:MAX_TOOL_OUTPUT], ok=ok
        )
