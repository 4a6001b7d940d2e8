"""Turns other tools' messages and trajectories into the events that `store.trace` lists."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.readers import read_text
from fairtrial.runner.report.imported.results import Amount, Count, Foreign, parsed

Event = dict[str, Any]


class AtifCall(Foreign):
    tool_call_id: str | None = None
    function_name: str = ""
    arguments: Any = None


class AtifResult(Foreign):
    source_call_id: str | None = None
    content: Any = None


class AtifObservation(Foreign):
    results: list[AtifResult] = []


class AtifMetrics(Foreign):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Amount | None = None


class AtifStep(Foreign):
    source: str
    message: Any = None
    tool_calls: list[AtifCall] | None = None
    observation: AtifObservation | None = None
    metrics: AtifMetrics | None = None
    is_copied_context: bool | None = None


class AtifTrajectory(Foreign):
    steps: list[AtifStep]
    continued_trajectory_ref: str | None = None


def text_in(content: Any) -> str:
    """A message's text, whether it is a string or a list of parts. Media are only named."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_in, content)))
    if isinstance(content, dict):
        text = content.get("text", content.get("reasoning", content.get("content")))
        return f"[{content.get('type', 'data')}]" if text is None else text_in(text)
    return "" if content is None else str(content)


def call(name: Any, arguments: Any) -> Event:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    return {"name": str(name), "arguments": arguments}


def said(role: str, content: Any) -> Event:
    return {"kind": "system" if role == "system" else "task", "text": text_in(content)}


def reply(content: Any, calls: Iterable[Event] = ()) -> Event:
    return {"kind": "model", "text": text_in(content), "calls": list(calls)}


def tool_result(called: Event | None, content: Any, ok: bool = True) -> Event:
    if called is None:
        return {"kind": "output", "text": text_in(content)}
    return {"kind": "tool", **called, "output": text_in(content), "ok": ok}


def unreadable(error: InputError) -> Event:
    """Takes a broken trace's place, so that one of them does not cost the whole page."""
    return {"kind": "unreadable", "text": str(error)}


def is_within(path: Path, folder: Path) -> bool:
    """An agent writes its own logs, and a link among them must not show a file of the reader's."""
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())


def atif_events(path: Path, folder: Path) -> Iterator[Event]:
    """The events of an ATIF 1 trajectory in `folder`, and of the files that continue it."""
    seen: set[Path] = set()
    while is_within(path, folder) and path.resolve() not in seen:
        try:
            trajectory = parsed(AtifTrajectory, read_text(path), path)
        except InputError as error:
            yield unreadable(error)
            return
        for step in trajectory.steps:
            if not (seen and step.is_copied_context):
                yield from _step_events(step)
        seen.add(path.resolve())
        path = path.parent / (trajectory.continued_trajectory_ref or path.name)[:200]


def _step_events(step: AtifStep) -> Iterator[Event]:
    calls = [(c.tool_call_id, call(c.function_name, c.arguments)) for c in step.tool_calls or ()]
    if step.source == "agent":
        used = step.metrics or AtifMetrics()
        usage = {
            "prompt": used.prompt_tokens,
            "completion": used.completion_tokens,
            "cached": used.cached_tokens,
            "cost": used.cost_usd,
        }
        yield reply(step.message, (each for _, each in calls)) | {"usage": usage}
    else:
        yield said(step.source, step.message)
    results = step.observation.results if step.observation else []
    for call_id, called in calls:
        yield tool_result(called, [r.content for r in results if r.source_call_id == call_id])
    answered = {call_id for call_id, _ in calls}
    for result in results:
        if result.source_call_id not in answered and result.content:
            yield tool_result(None, result.content)
