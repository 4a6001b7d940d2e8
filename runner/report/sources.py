"""Reads results from a run's folder, a plain table or another tool's files."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.report.imported import (
    harbor,
    inspect_files,
    inspect_logs,
    official,
    openhands,
)
from fairtrial.runner.report.imported.results import Imported
from fairtrial.runner.report.tables import LABEL_COLUMNS, Columns, read_table
from fairtrial.runner.store.designs import Design, TaskLabels
from fairtrial.runner.store.folder import MANIFEST, RunFolder
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.suites.task import CaseGroup

MAX_FOLDER_DEPTH = 3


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
    imported: Imported | None = None
    # What sets its variants apart from those of the same name in another source.
    label: str = ""


def read_sources(paths: Iterable[Path]) -> list[Source]:
    try:
        found: dict[Path, tuple[Path, Path]] = {}
        for given in paths:
            held = _found_at(given)
            # A job keeps the name of a folder that holds it alone, which says more than its date.
            is_wrapper = len(held) == 1 and given.is_dir()
            found |= {path.resolve(): (path, given if is_wrapper else path) for path in held}
        return [replace(_read_source(path), label=_label(named)) for path, named in found.values()]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _label(path: Path) -> str:
    if path.name in (MANIFEST, openhands.OUTPUT):
        path = path.absolute().parent
    return path.resolve().name if path.is_dir() else path.stem


def _found_at(path: Path) -> list[Path]:
    """A path that holds no other tool's results is left for its reader to explain."""
    if (
        path.name in (harbor.RESULT, harbor.CONFIG)
        and path.is_file()
        and harbor.is_job(path.parent)
    ):
        return [path.parent]
    is_searched = path.is_dir() and not (path / MANIFEST).exists()
    return (_search(path, MAX_FOLDER_DEPTH) if is_searched else []) or [path]


def _search(folder: Path, depth: int) -> list[Path]:
    if (folder / MANIFEST).exists():
        return []
    if harbor.is_job(folder):
        return [folder]
    if (folder / openhands.OUTPUT).is_file():
        return [folder / openhands.OUTPUT]
    children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    found = inspect_logs.without_retried(filter(inspect_files.is_log, children))
    for child in filter(Path.is_dir, children) if depth else ():
        found += _search(child, depth - 1)
    return found


def _read_source(path: Path) -> Source:
    if path.is_dir() and not (path / MANIFEST).exists() and harbor.is_job(path):
        return _imported_source(path, harbor.read_job(path))
    if path.is_dir() or path.name == MANIFEST:
        return _run_source(RunFolder(path if path.is_dir() else path.parent))
    if inspect_files.is_log(path):
        return _imported_source(path, inspect_logs.read_log(path))
    records = read_records(path, ("variant", "task"))
    first = next(records, None)
    if first is None:
        raise InputError(f"{path}: holds no results")
    if openhands.is_output(first):
        return _imported_source(path, openhands.read_output(path, chain([first], records)))
    is_official = {"resolved_ids", "unresolved_ids"} & {*map(fold, first.fields)}
    if is_official or openhands.is_index(first):
        if second := next(records, None):
            raise InputError(f"{second.where}: a second report; give each a file of its own")
        read = official.read_report if is_official else openhands.read_index
        return _imported_source(path, read(path, first))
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


def _imported_source(path: Path, imported: Imported) -> Source:
    used = {*SessionKey._fields, "outcome"}.union(*imported.rows)
    columns: Columns = {name: [row.get(name) for row in imported.rows] for name in used}
    planned = Counter(dict.fromkeys(imported.definitions, 0))
    planned.update(columns["variant"])
    planned.update(imported.unplaced)
    sizes = dict.fromkeys(planned, size) if (size := imported.benchmark_size) else {}
    # The columns take the place of the rows.
    return Source(
        path, columns, planned, benchmark_sizes=sizes, imported=replace(imported, rows=[])
    )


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
