"""Reads results from a run's folder, a plain table or the official harness's report."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt

from fairtrial.errors import InputError
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.report.tables import LABEL_COLUMNS, Columns, read_table
from fairtrial.runner.store.designs import Design, TaskLabels
from fairtrial.runner.store.folder import MANIFEST, RunFolder
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.stops import Stop
from fairtrial.suites.task import CaseGroup

_HARNESS_FAULT = "the harness's fault"


@dataclass(frozen=True)
class Source:
    path: Path
    # A list of values for each field of Row that is in use. None stands for the default.
    columns: Columns
    # Sessions planned for each variant, the baseline first.
    planned: dict[str, int]
    groups: dict[str, CaseGroup] = field(default_factory=dict)
    stops: dict[str, Stop] = field(default_factory=dict)
    benchmark_sizes: dict[str, int] = field(default_factory=dict)
    designs: dict[str, Design] = field(default_factory=dict)
    labels: dict[str, TaskLabels] = field(default_factory=dict)
    ignored_columns: tuple[str, ...] = ()
    run: RunFolder | None = None


class OfficialReport(BaseModel):
    total_instances: PositiveInt | None = None
    resolved_ids: list[str]
    unresolved_ids: list[str]
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    incomplete_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def read_source(path: Path) -> Source:
    if path.is_dir() or path.name == MANIFEST:
        return _run_source(RunFolder(path if path.is_dir() else path.parent))
    records = read_records(path, ("variant", "task"))
    first = next(records, None)
    if first is None:
        raise InputError(f"{path}: holds no results")
    if {"resolved_ids", "unresolved_ids"} & {*map(fold, first.fields)}:
        if second := next(records, None):
            raise InputError(f"{second.where}: a second report; give each a file of its own")
        return _official_source(path, first)
    columns, ignored = read_table(chain([first], records))
    return Source(
        path,
        columns,
        Counter(columns["variant"]) | Counter(_taken(columns, "planned", by="variant")),
        groups=_taken(columns, "case_group", by="task"),
        stops=_taken(columns, "stopped", by="variant"),
        benchmark_sizes=_taken(columns, "benchmark_size", by="variant"),
        designs=_taken(columns, "run_design", by="variant"),
        labels=_labels(columns),
        ignored_columns=ignored,
    )


def _run_source(run: RunFolder) -> Source:
    manifest = run.manifest
    only = manifest.only_sessions
    planned = {
        variant: len(manifest.tasks if only is None else only.get(variant, ())) * manifest.trials
        for variant in sorted(manifest.variants, key=lambda name: name != manifest.baseline)
    }
    rows = [row for row in run.rows if row.variant in planned and row.task in manifest.tasks]
    where = f"{run.path / MANIFEST}: stopped"
    return Source(
        run.path,
        _columns(row for row in rows if row.trial <= manifest.trials),
        planned,
        groups={name: task.group for name, task in manifest.tasks.items() if task.group},
        stops={name: Record(where, stop).parse(Stop) for name, stop in manifest.stopped.items()},
        benchmark_sizes=dict.fromkeys(planned, size) if (size := manifest.benchmark_size) else {},
        designs=manifest.designs,
        labels={name: task.labels for name, task in manifest.tasks.items() if task.labels},
        run=run,
    )


def _official_source(path: Path, record: Record) -> Source:
    report = record.parse(OfficialReport)
    if both := set(report.resolved_ids) & set(report.unresolved_ids):
        raise InputError(f"{record.where}: {min(both)} is both resolved and unresolved")
    # `error_ids` mix broken images with patches that do not apply, so they count against the
    # variant wherever a verdict depends on them. A task in two lists takes the later one's.
    excluded = {"outcome": "excluded", "stage": "harness"}
    kinds: list[tuple[list[str], dict[str, Any]]] = [
        (report.incomplete_ids, excluded | {"scope": "session", "reason": "it has no prediction"}),
        (report.unresolved_ids, {"outcome": "fail"}),
        (report.error_ids, excluded | {"scope": "patch", "reason": "the harness gave no verdict"}),
        (report.infra_failure_ids, excluded | {"scope": "session", "reason": _HARNESS_FAULT}),
        (report.empty_patch_ids, {"outcome": "fail", "reason": "empty patch"}),
        (report.resolved_ids, {"outcome": "pass"}),
    ]
    name, rows = path.stem, {}
    for tasks, fields in kinds:
        for task in tasks:
            reason = report.failure_reasons.get(task, fields.get("reason"))
            rows[task] = Row(task=task, variant=name, trial=1, **fields | {"reason": reason})
    size = max(len(rows), report.total_instances or 0)
    return Source(path, _columns(rows.values()), {name: len(rows)}, benchmark_sizes={name: size})


def _columns(rows: Iterable[Row]) -> Columns:
    fields = [vars(row) for row in rows]
    return {name: [row[name] for row in fields] for name in Row.model_fields}


def _labels(columns: Columns) -> dict[str, TaskLabels]:
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    for column, name in LABEL_COLUMNS.items():
        for task, value in _taken(columns, column, by="task").items():
            fields[task][name] = value
    return {task: TaskLabels(**own) for task, own in fields.items()}


def _taken(columns: Columns, name: str, by: str) -> dict[str, Any]:
    """Remove a column that describes tasks or variants, and return it as a mapping."""
    values = columns.pop(name, ())
    return {key: value for key, value in zip(columns[by], values, strict=False) if value}
