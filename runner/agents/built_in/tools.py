"""The built-in agent's tools. They act only through the sandbox."""

import json
import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairtrial.runner.agents.built_in.prompts import BUILT_IN
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Call, Result
from fairtrial.runner.sandbox.protocol import Completed, Sandbox

TOOLS: list[dict[str, Any]] = json.loads((BUILT_IN / "tools.json").read_bytes())
READ_ONLY = ("read", "search")
EDITS = ("write", "edit")

MAX_TOOL_OUTPUT = 32 * 2**10
MAX_TOOL_SECONDS = 600
MAX_EDITED_FILE = 8 * 2**20
MAX_CALLS_PER_REPLY = 64
READ_LINES = 400

_PARAMETERS = {tool["name"]: tool["parameters"] for tool in TOOLS}
_TYPES = {"string": str, "integer": int}
_TOGETHER = (Path(__file__).parent / "in_sandbox" / "together.sh").read_text()


def misuse(call: Call) -> Result | None:
    """What is wrong with a call, as its result, or None if it can run."""
    if (parameters := _PARAMETERS.get(call.name)) is None:
        return Result(f"No such tool. The tools are {', '.join(_PARAMETERS)}.", ok=False)
    if call.arguments is None:
        return Result("The arguments are not a valid JSON object. Try again.", ok=False)
    for name, schema in parameters["properties"].items():
        value = call.arguments.get(name)
        if value is None and name not in parameters["required"]:
            continue
        if type(value) is not _TYPES[schema["type"]]:
            return Result(f"{call.name} needs `{name}`, of type {schema['type']}.", ok=False)
        if name in ("path", "pattern", "command") and "\0" in call.text(name):
            return Result(f"`{name}` cannot hold a NUL character.", ok=False)
    return None


@dataclass(frozen=True)
class Workbench:
    sandbox: Sandbox
    budget: Budget

    def shell(self, command: str, max_output: int = MAX_TOOL_OUTPUT) -> Result:
        done = self._exec(command, max_output)
        if done.timed_out:
            return Result(f"{done.text}\n[timed out]", ok=False)
        if done.status:
            return Result(f"{done.text}\n[exit status {done.status}]", ok=False)
        return Result(done.text)

    def run(self, calls: Sequence[Call]) -> list[Result]:
        """One call of any tool but `finish`, or several read-only ones in one round trip."""
        if len(calls) > 1:
            return self._together(calls)
        return [self._one(call) for call in calls]

    def _one(self, call: Call) -> Result:
        if call.name in READ_ONLY:
            done = self._exec(_lookup_command(call), 2 * MAX_TOOL_OUTPUT)
            return _lookup_result(call, done.output, done.status)
        if call.name == "shell":
            return self.shell(call.text("command"))
        path = call.text("path")
        try:
            if call.name == "edit":
                return self._edit(path, call.text("old").encode(), call.text("new").encode())
            self.sandbox.write(path, call.text("content").encode())
        except OSError as error:
            return Result(str(error), ok=False)
        return Result(f"Wrote {path}.")

    def _edit(self, path: str, old: bytes, new: bytes) -> Result:
        content = self.sandbox.read(path, MAX_EDITED_FILE)
        if b"\r\n" in content and b"\r" not in old + new and old not in content:
            old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
        if (count := content.count(old)) != 1:
            return Result(f"`old` occurs {count} times in {path}; it must occur once.", ok=False)
        self.sandbox.write(path, content.replace(old, new))
        return Result(f"Edited {path}.")

    def _together(self, calls: Sequence[Call]) -> list[Result]:
        separator = secrets.token_hex(16)
        commands = shlex.join(map(_lookup_command, calls))
        script = f"separator={separator}; set -- {commands}\n{_TOGETHER}"
        output = self._exec(script, 2 * MAX_TOOL_OUTPUT * len(calls)).output
        parts = re.split(separator.encode() + rb"(\d+)\n", output)
        if len(parts) != 2 * len(calls) + 1:  # One of them hung, or the scratch folder is gone.
            return [self._one(call) for call in calls]
        return [
            _lookup_result(call, text, int(status))
            for call, text, status in zip(calls, parts[:-1:2], parts[1::2], strict=True)
        ]

    def _exec(self, command: str, max_output: int) -> Completed:
        timeout = max(1.0, min(MAX_TOOL_SECONDS, self.budget.seconds_left))
        return self.sandbox.exec(command, timeout=timeout, max_output=max_output)


def _first_line(call: Call) -> int:
    return max(1, int((call.arguments or {}).get("start") or 1))


def _lookup_command(call: Call) -> str:
    path = shlex.quote(call.text("path") or ".")
    if call.name == "read":
        last = _first_line(call) + READ_LINES
        command = f"sed -n '{_first_line(call)},{last}p;{last}q' -- {path}"
    else:
        pattern = shlex.quote(call.text("pattern"))
        command = f"grep -rnIHE --exclude-dir=.git -e {pattern} -- {path}"
    return f"{command} 2>&1 | head -c {MAX_TOOL_OUTPUT + 1}; exit ${{PIPESTATUS[0]}}"


def _lookup_result(call: Call, output: bytes, status: int) -> Result:
    text = output[:MAX_TOOL_OUTPUT].decode(errors="replace")
    if len(output) > MAX_TOOL_OUTPUT:
        return Result(f"{text}\n[cut at {MAX_TOOL_OUTPUT} bytes]")
    if call.name == "search" and status == 1:
        return Result("No match.")
    if call.name == "read" and len(lines := text.removesuffix("\n").split("\n")) > READ_LINES:
        rest = f"[the file goes on: read with start={_first_line(call) + READ_LINES}]"
        return Result("\n".join([*lines[:READ_LINES], rest]))
    return Result(text, ok=status == 0)
