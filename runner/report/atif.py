"""Writes traces in the Agent Trajectory Interchange Format.

Version 2 holds any number of sessions in one stream. Version 1 takes a file for each.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from fairtrial.errors import InputError
from fairtrial.files import writing
from fairtrial.hashing import digest
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sessions import session_name
from fairtrial.runner.report.trajectory import TrajectoryCall, TrajectoryStep, trajectory
from fairtrial.runner.store.rows import Row

Json = dict[str, Any]

_VERDICT = {"task", "variant", "trial", "outcome", "score", "reason", "stop", "simulated"}
_USAGE = ("prompt", "completion", "cached", "cost")
# What each version calls the parts of a usage.
_METRICS_1 = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_METRICS_2 = ("input_tokens", "output_tokens", "cache_read_tokens", "cost_usd")


def write_atif(results: Results, out: TextIO) -> None:
    sessions = _sessions(results)
    meta = {"schema_version": "ATIF-v2.0", "document_type": "trajectories"}
    out.write(_line({"type": "meta", "meta": meta}))
    for row, steps in sessions:
        out.writelines(map(_line, _version_2(row, steps)))


def write_atif_files(results: Results, folder: Path) -> None:
    sessions = _sessions(results)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for row, steps in sessions:
            # The digest keeps apart the names that differ only in what a file's name cannot hold.
            stem = re.sub(r"[^\w+=-]+", "_", session_name(row.key), flags=re.ASCII)[:150]
            path = folder / f"{stem}.{digest(row.key)[:10]}.json"
            path.write_text(_line(_version_1(row, steps)))


def _sessions(results: Results) -> Iterator[tuple[Row, list[TrajectoryStep]]]:
    if not results.has_traces:
        raise InputError("--format atif needs traces, and these results hold none")
    rows = map(results.row, sorted(range(len(results)), key=results.keys.__getitem__))
    return ((row, trajectory(results.artifacts(row).trace)) for row in rows)


def _version_1(row: Row, steps: list[TrajectoryStep]) -> Json:
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": session_name(row.key),
        "agent": {"name": row.variant, "version": "unknown"},
        "steps": [{"step_id": number} | _step_1(step) for number, step in enumerate(steps, 1)],
        "final_metrics": _totals(row, _METRICS_1) | {"total_steps": len(steps)},
        "extra": {"fairtrial": row.model_dump(include=_VERDICT)},
    }


def _step_1(step: TrajectoryStep) -> Json:
    calls = [
        {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
        for call in step.calls
    ]
    results = [
        {"source_call_id": call.id, "content": call.output}
        for call in step.calls
        if call.output is not None
    ]
    optional = {
        "tool_calls": calls,
        "observation": results and {"results": results},
        "metrics": _metrics(step.usage, _METRICS_1),
    }
    return {"source": step.source, "message": step.text} | _given(optional)


def _version_2(row: Row, steps: list[TrajectoryStep]) -> Iterator[Json]:
    name = session_name(row.key)
    ids = {"session_id": name, "trajectory_id": name}
    about = {
        "status": "failed" if row.outcome == "excluded" else "completed",
        "agent": {"name": row.variant},
        "step_count": len(steps),
        "first_step_id": 1,
        "final_metrics": _totals(row, _METRICS_2),
        "extensions": {"dev.fairtrial": row.model_dump(include=_VERDICT, exclude_none=True)},
    }
    yield {"type": "session", "session_id": name, "session": {"title": row.task}}
    yield {"type": "trajectory", **ids, "trajectory": _given(about)}
    for number, step in enumerate(steps, 1):
        links = [{"type": "action", "action_id": call.id} for call in step.calls]
        fields = {
            "step_id": number,
            "source": step.source,
            "content": _parts(step.text) + links,
            "actions": list(map(_action, step.calls)),
            "metrics": _metrics(step.usage, _METRICS_2),
        }
        yield {"type": "step", **ids, "step": _given(fields)}


def _action(call: TrajectoryCall) -> Json:
    ending = {"output": _parts(call.output), "errored": not call.ok}
    return {"action_id": call.id, "name": call.name, "arguments": call.arguments} | _given(ending)


def _parts(text: str | None) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def _metrics(usage: Json, names: tuple[str, ...]) -> Json:
    pairs = zip(names, map(usage.get, _USAGE), strict=True)
    return {name: value for name, value in pairs if value is not None}


def _totals(row: Row, names: tuple[str, ...]) -> Json:
    prompt, tokens = row.prompt_tokens, row.tokens
    completion = None if prompt is None or tokens is None else tokens - prompt
    usage = dict(zip(_USAGE, (prompt, completion, row.cached_tokens, row.cost), strict=True))
    return {f"total_{name}": value for name, value in _metrics(usage, names).items()}


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _line(record: Json) -> str:
    """Strict JSON. A trace may hold NaN, and bytes that were not UTF-8, which validators refuse."""
    text = json.dumps(record, ensure_ascii=False).encode(errors="replace")
    return json.dumps(json.loads(text, parse_constant=str)) + "\n"
