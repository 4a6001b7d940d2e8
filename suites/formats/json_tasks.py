"""Small self-contained tasks, one JSON file each."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from fairtrial.errors import InputError
from fairtrial.readers import json_records
from fairtrial.records import Frozen, Record, Text, fold
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task, TaskName, WorkspacePath


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _encodable(text: str) -> str:
    if half := re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{half[0]!r} is half of a character, which no file can hold")
    return text


Content = Annotated[str, AfterValidator(_encodable)]


class JsonTask(Frozen):
    name: TaskName
    task: Text
    files: dict[WorkspacePath, Content]
    check: Text
    verify: str | None = None
    solution: dict[WorkspacePath, Content | None] | None = None
    hidden_files: dict[WorkspacePath, Content] = {}
    protect: Annotated[tuple[WorkspacePath, ...] | None, BeforeValidator(_listed)] = None
    image: str | None = None
    setup: str | None = None
    observe: str | None = None
    forbidden_commands: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()

    @field_validator("files", "solution", "hidden_files", mode="wrap")
    @classmethod
    def _no_path_twice(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        files = validate(given)
        if files and len(files) < len(given):
            raise ValueError(f"{min(given.keys() - files)!r} names a file that is listed already")
        return files

    @model_validator(mode="after")
    def _no_file_is_a_folder(self) -> "JsonTask":
        paths = {*self.files, *self.hidden_files}
        for path in paths:
            if clash := paths & set(map(str, PurePosixPath(path).parents)):
                raise ValueError(f"files: {clash.pop()!r} is both a file and a folder")
        return self

    def problem(self, *, builtin: bool = False) -> Problem:
        task = Task(
            id=self.name,
            statement=self.task,
            files=self.files,
            verify=self.verify or None,
            image=self.image or None,
            setup=self.setup or None,
        )
        key = AnswerKey(
            reference=Reference(files=self.solution) if self.solution else None,
            hidden_files=self.hidden_files,
            protect=self.protect,
            check=self.check,
            observe=self.observe,
            forbidden_commands=self.forbidden_commands,
        )
        return Problem(task=task, key=key, builtin=builtin)


def load_json_tasks(path: Path, *, builtin: bool = False) -> Iterator[tuple[str, Problem]]:
    """The tasks of one file or of a folder's files, each with where it was found."""
    files = [path]
    if path.is_dir():
        visible = (file for file in path.iterdir() if not file.name.startswith("."))
        files = sorted(file for file in visible if file.suffix.lower() == ".json")
    for file in files:
        records = list(json_records(file))
        if not records:
            raise InputError(f"{file}: the file is empty")
        for record in records:
            named = any(fold(key) == "name" for key in record.fields)
            fields = record.fields if named else {"name": file.stem} | record.fields
            task = Record(record.where, fields).parse(JsonTask)
            yield record.where, task.problem(builtin=builtin)
