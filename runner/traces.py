"""Scores recorded traces with graders that need no model."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.runner.plugins import chosen, load_plugins
from fairtrial.runner.registry import Trace
from fairtrial.runner.settings import Settings
from fairtrial.runner.store.folder import TRACE
from fairtrial.suites.errors import InputError
from fairtrial.suites.records import json_records

DEFAULT_PATH = Path(".fairtrial", "runs")
LOWEST = 5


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
    paths: Sequence[Path], graders: Sequence[str] = (), settings: Settings | None = None
) -> dict[str, GraderScores]:
    """`paths` are trace files, or folders with some below them. By default, every grader."""
    known = load_plugins(settings or Settings()).graders
    wanted = chosen(known, graders, "--grader") or known
    results = {name: GraderScores() for name in wanted}
    for file in _trace_files(paths or [DEFAULT_PATH]):
        trace = read_trace(file)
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


def read_trace(file: Path) -> Trace:
    events = []
    for record in json_records(file):
        if "kind" not in record.fields:
            raise InputError(f"{record.where}: kind: missing, so this is not a trace")
        events.append(record.fields)
    return events
