"""Results as lines of JSON or CSV that `load` reads back, or as official predictions."""

import csv
import json
import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from pydantic import BaseModel

from fairtrial.errors import InputError
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.tables import FORMULA
from fairtrial.runner.store.rows import SessionKey
from fairtrial.suites.diffs import is_utf8
from fairtrial.text import listed, printable

# In every row. Other fields are written only where they say something, to keep files small.
_ALWAYS = (*SessionKey._fields, "outcome", "reason", "tokens", "cached_tokens", "steps", "seconds")
_FIRST_ROW_ONLY = ("planned", "stopped", "run_design")
_PASSED = {"pass": 1, "fail": 0, "excluded": None}
_NOT_UTF8 = (
    "The patch for %s is not UTF-8. fairtrial can grade it, and the official harness cannot."
)
_log = logging.getLogger("fairtrial")


def write_jsonl(results: Results, out: TextIO) -> None:
    blank = dict.fromkeys(_ALWAYS)
    out.writelines(json.dumps(blank | row) + "\n" for row in _rows(results))


def write_csv(results: Results, out: TextIO) -> None:
    used = [name for name, column in results.columns.items() if any(map(_says_something, column))]
    used += [name for name, (_, values) in _extra_columns(results).items() if values]
    header = list(dict.fromkeys(["variant", "task", "trial", "passed", "tokens", *used]))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(header)
    for row in _rows(results):
        row["passed"] = _PASSED[row["outcome"]]
        writer.writerow([_cell(row.get(name)) for name in header])


def write_predictions(results: Results, out: TextIO, trial: int | None = None) -> None:
    """The official harness takes one patch per instance, so this is one variant's one trial."""
    if not results.runs:
        raise InputError("--format predictions needs a run's folder: a table holds no patches")
    if len(results.variants) > 1:
        raise InputError(f"choose one of {listed(results.variants, 12)} with --variants")
    trials = sorted(set(results.column("trial")))
    if trials and (trial not in trials if trial is not None else len(trials) > 1):
        raise InputError(f"choose one of the trials {trials[0]} to {trials[-1]} with --trial")
    for row in _rows(results):
        stored = results.stored(SessionKey(row["task"], row["variant"], row["trial"]))
        if stored and trial in (None, row["trial"]):
            if not is_utf8(data := stored[0].patch(stored[1])):
                _log.warning(_NOT_UTF8, printable(row["task"]))
            patch = data.decode(errors="surrogateescape")
            names = {"instance_id": row["task"], "model_name_or_path": row["variant"]}
            out.write(json.dumps(names | {"model_patch": patch}) + "\n")


def _rows(results: Results) -> Iterator[dict[str, Any]]:
    """In a fixed order, baseline first, so that a committed export has a readable diff."""
    rank = {variant: place for place, variant in enumerate(results.variants)}
    variants = map(rank.get, results.column("variant"))
    keys = list(zip(variants, results.column("task"), results.column("trial"), strict=True))
    previous, extra = None, _extra_columns(results)
    for position in sorted(range(len(keys)), key=keys.__getitem__):
        row = {k: v for k, v in results.fields(position).items() if _says_something(v)}
        for name, (by, values) in extra.items():
            if row[by] in values and (row["variant"] != previous or name not in _FIRST_ROW_ONLY):
                row[name] = values[row[by]]
        previous = row["variant"]
        yield row


def _extra_columns(results: Results) -> dict[str, tuple[str, dict[str, Any]]]:
    """The columns that describe a task or a variant: which of the two, and the value for each."""
    present = Counter(results.column("variant"))
    if absent := [name for name in results.variants if not present[name]]:
        raise InputError(
            f"{listed(absent)} has no session yet, and an export without it would look complete; "
            "finish the run, or choose the others with --variants"
        )
    labels = results.labels.items()
    return {
        "case_group": ("task", {task: own.model_dump() for task, own in results.groups.items()}),
        "planned": ("variant", {name: results.planned[name] for name in results.planned - present}),
        "stopped": ("variant", {name: _fields(stop) for name, stop in results.stops.items()}),
        "benchmark_size": ("variant", results.benchmark_sizes),
        "run_design": ("variant", {name: _fields(own) for name, own in results.designs.items()}),
        "repository": ("task", {task: own.repository for task, own in labels if own.repository}),
        "category": ("task", {task: own.category for task, own in labels if own.category}),
        "tags": ("task", {task: own.tags for task, own in labels if own.tags}),
    }


def _fields(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(exclude_defaults=True)


def _says_something(value: Any) -> bool:
    return bool(value) or type(value) in (int, float)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return printable(FORMULA.sub("'", value))
    if isinstance(value, (dict, list, tuple)):
        # Where the semicolon is the separator, what follows one could start a formula.
        return json.dumps(value).replace(";", "\\u003b")
    return value
