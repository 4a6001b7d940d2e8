"""Runs and tables with chosen outcomes, written as the driver writes them."""

import json

from fairtrial.runner.store import folder
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import Row

OUTCOMES = {
    "p": {"outcome": "pass", "score": 1},
    "f": {"outcome": "fail", "score": 0},
    "x": {"outcome": "excluded", "score": None},
}


def rows_of(variant, tasks, **fields):
    """`tasks` has a word per task and a letter per trial: "ppf fxf" is two tasks."""
    return [
        Row(task=f"t{task:03}", variant=variant, trial=trial, **OUTCOMES[letter] | fields)
        for task, letters in enumerate(tasks.split())
        for trial, letter in enumerate(letters, 1)
    ]


def changed(rows, where, **fields):
    if "outcome" in fields:
        fields = OUTCOMES[fields["outcome"][0].replace("e", "x")] | fields
    return [row.model_copy(update=fields) if where(row) else row for row in rows]


def write_lines(path, models):
    path.write_text("".join(model.model_dump_json() + "\n" for model in models))
    return path


def write_run(
    path, rows, artifacts=None, records=(), lost=(), groups=None, grader="g1", **manifest
):
    path.mkdir(parents=True, exist_ok=True)
    planned = {
        "fairtrial": "0.1.0",
        "created": "2027-01-01T00:00:00+00:00",
        "tasks": {
            r.task: {"hash": "h", "grader": grader, "group": (groups or {}).get(r.task)}
            for r in rows
        },
        "variants": {r.variant: {"definition": {}, "simulated": r.simulated} for r in rows},
        "baseline": rows[0].variant if rows else None,
        "trials": max((row.trial for row in rows), default=1),
        "settings": {},
        "limits": {"timeout": 1800},
    }
    (path / folder.MANIFEST).write_text(Manifest(**planned | manifest).model_dump_json())
    for name, models in {folder.ROWS: rows, folder.TASKS: records, folder.SPEND: lost}.items():
        write_lines(path / name, models)
    for key, left in (artifacts or {}).items():
        session = path / folder.session_dir(key)
        session.mkdir(parents=True)
        (session / folder.PATCH).write_bytes(left.patch)
        (session / folder.TEST_LOG).write_bytes(left.test_log)
        (session / folder.TRACE).write_text("".join(json.dumps(e) + "\n" for e in left.trace))
    return path


def one_line(text):
    """Wrapped text as one line, to look for a sentence in."""
    return " ".join(text.split())
