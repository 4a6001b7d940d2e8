"""Results as lines of JSON or CSV that `load` reads back, or as official predictions."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from fairtrial.errors import InputError
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.tables import FORMULA
from fairtrial.runner.store.rows import SessionKey
from fairtrial.text import listed, printable

# In every row. Other fields are written only where they say something, to keep files small.
_ALWAYS = (
    "task",
    "variant",
    "trial",
    "outcome",
    "reason",
    "tokens",
    "cached_tokens",
    "steps",
    "seconds",
)
_PASSED = {"pass": 1, "fail": 0, "excluded": None}


def write_jsonl(results: Results, out: TextIO) -> None:
    blank = dict.fromkeys(_ALWAYS)
    out.writelines(json.dumps(blank | row) + "\n" for row in _rows(results))


def write_csv(results: Results, out: TextIO) -> None:
    used = [name for name, column in results.columns.items() if any(map(_says_something, column))]
    extra = {
        "case_group": results.groups,
        "planned": _unfinished(results),
        "stopped": results.stops,
        "benchmark_size": results.benchmark_sizes,
    }
    used += [name for name, values in extra.items() if values]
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
            prediction = {
                "instance_id": row["task"],
                "model_name_or_path": row["variant"],
                "model_patch": stored[0].patch(stored[1]).decode(errors="surrogateescape"),
            }
            out.write(json.dumps(prediction) + "\n")


def _rows(results: Results) -> Iterator[dict[str, Any]]:
    """In a fixed order, baseline first, so that a committed export has a readable diff."""
    rank = {variant: place for place, variant in enumerate(results.variants)}
    variants = map(rank.get, results.column("variant"))
    keys = list(zip(variants, results.column("task"), results.column("trial"), strict=True))
    groups = {task: group.model_dump() for task, group in results.groups.items()}
    previous, unfinished = None, _unfinished(results)
    for position in sorted(range(len(keys)), key=keys.__getitem__):
        row = {k: v for k, v in results.fields(position).items() if _says_something(v)}
        variant = row["variant"]
        if row["task"] in groups:
            row["case_group"] = groups[row["task"]]
        if variant in results.benchmark_sizes:
            row["benchmark_size"] = results.benchmark_sizes[variant]
        if variant != previous and variant in results.stops:
            row["stopped"] = results.stops[variant].model_dump()
        if variant != previous and variant in unfinished:
            row["planned"] = unfinished[variant]
        previous = variant
        yield row


def _unfinished(results: Results) -> dict[str, int]:
    """The sessions planned for each variant that lacks some, lest its export look complete."""
    present = Counter(results.column("variant"))
    if absent := [name for name in results.variants if not present[name]]:
        raise InputError(
            f"{listed(absent)} has no session yet, and an export without it would look complete; "
            "finish the run, or choose the others with --variants"
        )
    return {name: planned for name, planned in results.planned.items() if planned > present[name]}


def _says_something(value: Any) -> bool:
    return bool(value) or type(value) in (int, float)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return printable(FORMULA.sub("'", value))
    if isinstance(value, (dict, list, tuple)):
        # Where the semicolon is the separator, what follows one could start a formula.
        return json.dumps(value).replace(";", "\\u003b")
    return value
