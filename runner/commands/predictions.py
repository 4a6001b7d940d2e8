"""Patches made elsewhere, in the official harness's formats."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints

from fairtrial.errors import InputError, suggestion
from fairtrial.readers import read_records
from fairtrial.records import Record, fold
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import MAX_NAME_LENGTH, Problem

GOLD = "gold"
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_LENGTH)]


class _Prediction(BaseModel):
    instance_id: Name
    model_patch: str | None
    model_name_or_path: Name | None = None


def load_predictions(source: str, problems: Mapping[str, Problem]) -> dict[SessionKey, Submission]:
    """Each system in the file becomes a variant."""
    if source == GOLD:
        if any(each.key.check for each in problems.values()):
            raise InputError(
                "--predictions gold needs rows with a patch; for these tasks, selftest"
            )
        return {
            SessionKey(name, GOLD, 1): Submission(problem.key.reference.patch.encode())
            for name, problem in problems.items()
            if problem.key.reference
        }
    path = Path(source)
    found: dict[SessionKey, Submission] = {}
    for record in _records(path):
        prediction = record.parse(_Prediction)
        if (task := prediction.instance_id) not in problems:
            hint = suggestion(task, problems)
            raise InputError(f"{record.where}: instance_id: {task!r} is not in the suite{hint}")
        key = SessionKey(task, prediction.model_name_or_path or "predictions", 1)
        submission = _submission(prediction.model_patch or "")
        if found.setdefault(key, submission) != submission:
            raise InputError(
                f"{record.where}: a second, different patch by {key.variant} for {task}"
            )
    if not found:
        raise InputError(f"{path}: there are no predictions in it")
    return found


def _records(path: Path) -> Iterator[Record]:
    for record in read_records(path, ["instance_id", "model_patch"], verbatim=["model_patch"]):
        values = record.fields.values()
        if not all(isinstance(value, dict) for value in values) or not values:
            yield record
            continue
        # One object, keyed by instance.
        for task, fields in record.fields.items():
            named = any(fold(key) == "instance_id" for key in fields)
            yield Record(
                f"{record.where}: {task}", fields if named else fields | {"instance_id": task}
            )


def _submission(patch: str) -> Submission:
    if not patch.strip():
        return Submission(b"")
    try:
        data = patch.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        data = patch.encode(errors="replace")
    if data.endswith(b"\n"):
        return Submission(data)
    return Submission(data + b"\n", notes=("the patch's missing last newline was added",))
