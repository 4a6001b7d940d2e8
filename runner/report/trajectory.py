"""Regroups a trace's events into steps, in which each tool call holds its own result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fairtrial.runner.report.sessions import steps

# How far back a result looks for its call. Only an agent's helpers put steps between the two.
_RECENT_STEPS = 20


@dataclass
class TrajectoryCall:
    id: str
    name: str
    arguments: dict[str, Any]
    output: str | None = None
    ok: bool = True


@dataclass
class TrajectoryStep:
    # One of system, user and agent.
    source: str
    text: str
    calls: list[TrajectoryCall] = field(default_factory=list)
    # The model call's prompt, completion and cached tokens, and its cost.
    usage: dict[str, Any] = field(default_factory=dict)


def trajectory(trace: Sequence[dict[str, Any]]) -> list[TrajectoryStep]:
    found: list[TrajectoryStep] = []
    usages = _usages(trace)
    for number, event in enumerate(trace, 1):
        kind, text = event.get("kind"), str(event.get("text") or "")
        if kind == "model":
            made = enumerate(event.get("calls") or (), 1)
            calls = [_call(f"call-{number}-{place}", call) for place, call in made]
            usage = event.get("usage") or (usages.pop() if usages else {})
            found.append(TrajectoryStep("agent", text, calls, usage))
        elif kind == "tool":
            if not (call := _awaited(found, event)):
                call = _call(f"call-{number}", event)
                found.append(TrajectoryStep("agent", "", [call]))
            call.output, call.ok = str(event.get("output") or ""), bool(event.get("ok", True))
        elif kind in ("task", "system"):
            found.append(TrajectoryStep("user" if kind == "task" else "system", text))
        else:
            found.append(TrajectoryStep("system", _remark(event)))
    return found or [TrajectoryStep("system", "No trace of this session was kept.")]


def _usages(trace: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each reply's usage, last first. There are none if a failed call left the two out of step."""
    usages = [usage for e in trace if e.get("kind") == "end" for usage in e.get("usage") or ()]
    return usages[::-1] if len(usages) == sum(e.get("kind") == "model" for e in trace) else []


def _call(call_id: str, event: dict[str, Any]) -> TrajectoryCall:
    arguments = event.get("arguments") or {}
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    return TrajectoryCall(call_id, str(event.get("name") or "unnamed"), arguments)


def _awaited(found: list[TrajectoryStep], event: dict[str, Any]) -> TrajectoryCall | None:
    """The call that a result answers. A trace renames an outside agent's commands to `shell`."""
    recent = reversed(found[-_RECENT_STEPS:])
    waiting = [call for step in recent for call in step.calls if call.output is None]
    ran = _call("", event)
    for call in waiting:
        if (call.name, call.arguments) == (ran.name, ran.arguments):
            return call
    commands = [call for call in waiting if {"command", "cmd", "input"} & call.arguments.keys()]
    same = (call for call in commands if ran.arguments.get("command") in call.arguments.values())
    return next(same, commands[0]) if commands and ran.name == "shell" else None


def _remark(event: dict[str, Any]) -> str:
    [(kind, title, body)] = steps([event])
    if not (title or body):
        body = json.dumps({k: v for k, v in event.items() if k not in ("kind", "at")})
    return f"[{kind}] {title}".rstrip() + f"\n{body}".rstrip()
