"""Where things are in a run's folder, and reading them back."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import json_records
from fairtrial.records import Record, explain
from fairtrial.runner.store.manifest import FORMAT_VERSION, Manifest, Spend, TaskRecord
from fairtrial.runner.store.migration import from_format_1
from fairtrial.runner.store.rows import Artifacts, Attempt, Row, SessionKey, Ungraded

RUNS_DIR = Path(".fairtrial", "runs")
MANIFEST = "run.json"
ROWS = "rows.jsonl"
UNGRADED = "ungraded.jsonl"
TASKS = "tasks.jsonl"
SPEND = "lost.jsonl"
PAGE = "report.html"
PATCH = "patch.diff"
TRACE = "trace.jsonl"
TEST_LOG = "test.log"
COLLECTED = "collected.bin"
REPLIES = "replies.jsonl"

Model = TypeVar("Model", bound=BaseModel)


def folder_name(name: str) -> str:
    """A name as one path component, distinct from others even where letter case is ignored."""
    safe = quote(name, safe="+")
    if safe == name.lower() and len(safe) <= 120 and not safe.startswith("."):
        return safe
    return f"{safe.lstrip('.')[:100]}~{digest(name)[:8]}"


def session_dir(key: SessionKey) -> Path:
    return Path("sessions", folder_name(key.task), folder_name(key.variant), str(key.trial))


class RunFolder:
    """A run as it stood when each part was first read. Safe while a driver is writing it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path}: not a run's folder (it has no {MANIFEST})")
        record = next(json_records(path / MANIFEST), Record(str(path / MANIFEST), {}))
        if record.fields.get("format") == 1:
            record = Record(record.where, from_format_1(record.fields))
        if (found := record.fields.get("format")) != FORMAT_VERSION:
            raise InputError(
                f"{record.where}: format {found}, and this fairtrial reads up to {FORMAT_VERSION}"
            )
        self.manifest = record.parse(Manifest)

    @cached_property
    def rows(self) -> list[Row]:
        """Each session's latest row. A retry or a regrade appends; nothing is overwritten."""
        return [row for key, (_, row) in self._latest.items() if key not in self.ungraded]

    @cached_property
    def ungraded(self) -> dict[SessionKey, Attempt]:
        """The sessions whose work is stored and has no verdict yet."""
        return {
            each.attempt.key: each.attempt
            for each in self._lines(UNGRADED, Ungraded)
            if self._latest.get(each.attempt.key, (-1,))[0] < each.after
        }

    @cached_property
    def _latest(self) -> dict[SessionKey, tuple[int, Row]]:
        return {row.key: (number, row) for number, row in enumerate(self.history())}

    def history(self) -> Iterator[Row]:
        # pydantic gives each row its own set of field names, which is a third of its memory.
        shapes: dict[frozenset[str], set[str]] = {}
        for row in self._lines(ROWS, Row):
            shape = shapes.setdefault(frozenset(row.model_fields_set), row.model_fields_set)
            object.__setattr__(row, "__pydantic_fields_set__", shape)
            yield row

    @cached_property
    def tasks(self) -> dict[str, TaskRecord]:
        return {record.task: record for record in self._lines(TASKS, TaskRecord)}

    @cached_property
    def images(self) -> dict[str, set[str]]:
        """The images that each task's sessions have run on."""
        images: dict[str, set[str]] = {}
        for record in self._lines(TASKS, TaskRecord):
            if record.replaces:
                images.pop(record.task, None)
            if record.image_id:
                images.setdefault(record.task, set()).add(record.image_id)
        return images

    @cached_property
    def lost(self) -> list[Spend]:
        return list(self._lines(SPEND, Spend))

    def trace(self, key: SessionKey) -> tuple[dict[str, Any], ...]:
        return tuple(json.loads(line) for line in self._artifact(key, TRACE).splitlines())

    def patch(self, key: SessionKey) -> bytes:
        return self._artifact(key, PATCH)

    def collected(self, key: SessionKey) -> bytes:
        return self._artifact(key, COLLECTED)

    def replies(self, key: SessionKey) -> tuple[bytes, ...]:
        """What an unfinished session's model has said so far."""
        return tuple(self._artifact(key, REPLIES).splitlines())

    def artifacts(self, key: SessionKey) -> Artifacts:
        return Artifacts(self.patch(key), self.trace(key), self._artifact(key, TEST_LOG))

    def _artifact(self, key: SessionKey, name: str) -> bytes:
        try:
            return (self.path / session_dir(key) / name).read_bytes()
        except FileNotFoundError:
            return b""

    def _lines(self, name: str, model: type[Model]) -> Iterator[Model]:
        path = self.path / name
        if not path.exists():
            return
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                # A last line without its newline is being written, or was torn by a crash.
                if line.endswith(b"\n") and line.strip():
                    try:
                        yield model.model_validate_json(line)
                    except ValidationError as error:
                        raise explain(error, f"{path}:{number}") from None
