"""Scores recorded traces with graders that need no model."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fairtrial.errors import InputError
from fairtrial.readers import json_records
from fairtrial.records import Record, fold, near_miss
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.config.options import comma_list
from fairtrial.runner.plugins.loading import chosen
from fairtrial.runner.store.folder import RUNS_DIR, TRACE

LOWEST = 5
_KINDS = frozenset(("task", "model", "tool", "guard", "output", "world", "end"))


class _Event(BaseModel, extra="allow"):
    kind: str
    ok: bool | None = None
    name: Any = None
    text: Any = None
    calls: Any = None
    arguments: Any = None
    output: Any = None
    stop: Any = None


@dataclass(frozen=True, order=True)
class Scored:
    score: float
    session: str
    task_text: str


@dataclass
class GraderScores:
    sessions: list[Scored] = field(default_factory=list)
    # The sessions on which the grader raised, each with the error.
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def mean(self) -> float | None:
        return sum(s.score for s in self.sessions) / len(self.sessions) if self.sessions else None

    @property
    def lowest(self) -> list[Scored]:
        return heapq.nsmallest(LOWEST, (scored for scored in self.sessions if scored.score < 1))


def grade_traces(
    paths: Sequence[Path | str] = (),
    graders: str | Sequence[str] = (),
    config: ConfigFile = None,
    **options: Any,
) -> dict[str, GraderScores]:
    """`paths` are trace files, or folders with some below them. By default, every grader."""
    known = Request.of(config, **options).plugin.graders
    wanted = chosen(known, comma_list(graders), "--grader") or known
    results = {name: GraderScores() for name in wanted}
    for file in _trace_files([*map(Path, paths)] or [RUNS_DIR]):
        trace = [_event(record) for record in json_records(file)]
        if not any(event["kind"] in ("model", "tool") for event in trace):
            continue
        session = str(file.parent if file.name == TRACE else file)
        task = next((str(event.get("text")) for event in trace if event["kind"] == "task"), "")
        task = " ".join(task[:1000].split())[:200]
        for name, grader in wanted.items():
            try:
                if (score := grader(trace)) is None:
                    continue
                if not math.isfinite(score):
                    raise ValueError(f"the score is {score}")
                results[name].sessions.append(Scored(float(score), session, task))
            except Exception as error:
                results[name].skipped[session] = repr(error)
    return results


def _trace_files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, None] = {}
    for path in paths:
        if not (found := [path] if path.is_file() else sorted(path.rglob(TRACE))):
            why = f"no {TRACE} is in or below it" if path.exists() else "no such file or folder"
            raise InputError(f"{path}: {why}")
        files |= dict.fromkeys(found)
    return list(files)


def _event(record: Record) -> dict[str, Any]:
    """Other kinds and keys are kept as they are, since a plugin's grader may read them."""
    if _is_as_recorded(record.fields):
        return record.fields
    if "kind" not in map(fold, record.fields):
        raise InputError(f"{record.where}: kind: missing, so this is not a trace")
    event = record.parse(_Event, spell_check=())
    fields = {key: value for key, value in event if key in event.model_fields_set}
    if (kind := fold(event.kind)) in _KINDS:
        return fields | {"kind": kind}
    if meant := near_miss(kind, _KINDS):
        raise InputError(f"{record.where}: kind: {kind!r} is unknown (did you mean {meant!r}?)")
    return fields


def _is_as_recorded(fields: dict[str, Any]) -> bool:
    """Such events need no mending, and validating them would double the command's time."""
    keys, kind = "".join(fields), fields.get("kind")
    known = isinstance(kind, str) and kind in _KINDS
    return known and fold(keys) == keys and isinstance(fields.get("ok", True), bool)
