"""The review as a CSV sheet, for a reviewer who works offline."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.readers import read_records
from fairtrial.records import Record
from fairtrial.runner.authoring.review.desk import Desk, Item
from fairtrial.runner.authoring.storage import write_text
from fairtrial.runner.report.tables import FORMULA
from fairtrial.text import printable

_ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "confirm"], True)
_ANSWERS |= dict.fromkeys(["no", "n", "false", "0", "drop"], False)


def write_sheet(file: Path, items: Iterable[Item]) -> int:
    if file.suffix.lower() != ".csv":
        raise InputError(f"{file}: a sheet's name ends in .csv")
    if file.exists():
        raise InputError(f"{file} exists, and may hold answers; choose another name")
    rows = [
        {"item": item.id, "question": item.question, "answer": "", "reason": ""}
        | {"about": item.facts, "problem": item.problem or ""}
        | {exhibit.title: exhibit.text for exhibit in item.exhibits}
        for item in items
    ]
    header = dict.fromkeys(["item", "question", "answer", "reason", *(k for r in rows for k in r)])
    text = io.StringIO()
    writer = csv.DictWriter(text, list(header))
    writer.writeheader()
    writer.writerows({k: printable(FORMULA.sub("'", v)) for k, v in row.items()} for row in rows)
    # The byte-order mark tells a spreadsheet that the file is UTF-8.
    write_text(file, f"\ufeff{text.getvalue()}")
    return len(rows)


def read_sheet(file: Path, desk: Desk) -> list[str]:
    """Records nothing unless every answer is sound. Returns the items that were answered."""
    answers: dict[str, bool] = {}
    recordings = []
    for record in read_records(file, ["item", "answer"]):
        if (answer := _answer(record)) is None:
            continue
        name = str(record.fields.get("item", ""))
        if name in answers:
            if answers[name] != answer:
                raise InputError(f"{record.where}: {name} has the other answer further up")
            continue
        answers[name] = answer
        if answer and desk.is_confirmed(name):
            continue
        try:
            recordings.append(desk.recording(name, answer, str(record.fields.get("reason", ""))))
        except InputError as error:
            raise InputError(f"{record.where}: {error}") from None
    for record_answer in recordings:
        record_answer()
    return list(answers)


def _answer(record: Record) -> bool | None:
    typed = str(record.fields.get("answer", "")).strip()
    if typed and typed.lower() not in _ANSWERS:
        raise InputError(f"{record.where}: answer: {typed!r} is neither yes nor no")
    return _ANSWERS.get(typed.lower())
