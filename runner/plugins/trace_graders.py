"""The built-in graders of how a session went. Each scores a trace from 0, the worst, to 1."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fairtrial.runner.agents.built_in.checks import runs_check
from fairtrial.runner.plugins.registry import Events, Plugin

plugin = Plugin()

# With the names that the preset outside agents give their own tools.
_EDITS = ("write", "edit", "multiedit", "apply_patch")


def _tools(trace: Events) -> list[Mapping[str, Any]]:
    return [event for event in trace if event["kind"] == "tool"]


@plugin.grader("finished")
def finished(trace: Events) -> float:
    """Whether the agent ended by saying that it was done."""
    return float(any(event["kind"] == "end" and event["stop"] == "finished" for event in trace))


@plugin.grader("no-rejections")
def no_rejections(trace: Events) -> float:
    """Whether no `finish` was turned down."""
    return float(all(event["ok"] for event in _tools(trace) if event["name"] == "finish"))


@plugin.grader("tool-errors")
def tool_errors(trace: Events) -> float | None:
    """The share of tool calls that worked."""
    worked = [event["ok"] for event in _tools(trace) if event["name"] != "finish"]
    return sum(worked) / len(worked) if worked else None


@plugin.grader("no-loops")
def no_loops(trace: Events) -> float:
    """Whether no call was tried a third time, with the same result and no edit in between."""
    times: Counter[str] = Counter()
    for event in trace:
        if event["kind"] == "guard" and event["name"] == "loop":
            return 0.0
        if event["kind"] == "tool":
            call = json.dumps([event["name"], event["arguments"], event["output"]], sort_keys=True)
            if event["name"].lower() in _EDITS and event["ok"] and call not in times:
                times.clear()
            times[call] += 1
            if times[call] == 3:
                return 0.0
    return 1.0


@plugin.grader("verified-edits")
def verified_edits(trace: Events) -> float | None:
    """Whether the agent ran tests or a build after its last edit. None if it edited nothing."""
    verified = None
    for event in _tools(trace):
        if event["name"].lower() in _EDITS and event["ok"]:
            verified = 0.0
        elif verified == 0 and event["name"] == "shell":
            verified = float(runs_check(event["arguments"].get("command", "")))
    return verified
