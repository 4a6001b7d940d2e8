"""Reading and writing the files of a suite. Any trouble is an InputError that names the file."""

import json
from pathlib import Path
from typing import Any

import yaml

from fairtrial.errors import InputError
from fairtrial.files import write_output, writing
from fairtrial.readers import MAX_NESTING, json_records, read_source
from fairtrial.records import Record


def files_below(folder: Path, suffix: str = "") -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.name.lower().endswith(suffix)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.parent.name != "__pycache__"
        and file.is_file()
    )


def files_by_name(folder: Path, suffix: str) -> dict[str, Path]:
    """For files that are known by their name alone, in whichever subfolder."""
    found: dict[str, Path] = {}
    for file in files_below(folder, suffix):
        if (first := found.setdefault(file.stem, file)) != file:
            raise InputError(f"{file}: {first} has the same name; rename one of them")
    return found


def read_sources(folder: Path) -> dict[str, str]:
    return {file.relative_to(folder).as_posix(): read_source(file) for file in files_below(folder)}


def read_object(path: Path) -> Record:
    records = list(json_records(path))
    if len(records) != 1:
        raise InputError(f"{path}: expected one JSON object, found {len(records)}")
    return records[0]


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        first: dict[str, yaml.ScalarNode] = {}
        for key in keys:
            if first.setdefault(key.value, key) is not key:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, file: Path, first_line: int = 1) -> dict[str, Any]:
    try:
        fields = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise InputError(f"{file}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
    except RecursionError:
        raise InputError(f"{file}: nested more than {MAX_NESTING} deep") from None
    if not isinstance(fields, dict):
        raise InputError(f"{file}:{first_line}: expected `key: value` lines")
    return {str(key): value for key, value in fields.items()}


def write_text(path: Path, text: str) -> None:
    write_output(path, text.encode(errors="backslashreplace"))


def write_object(path: Path, fields: dict[str, Any]) -> None:
    write_text(path, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")


def append_line(path: Path, line: str) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            # An editor may have dropped the last newline.
            gap = "" if file.read() in (b"", b"\n") else "\n"
            file.write(f"{gap}{line}\n".encode())
