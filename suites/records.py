"""The one place that reads users' files into records, each knowing where it came from."""

import csv
import io
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairtrial.suites.errors import InputError, suggestion

MAX_ROW_CHARACTERS = 64 * 2**20
MAX_NESTING = 64
MAX_LINES_ABOVE_HEADER = 20

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Record:
    where: str
    fields: dict[str, Any]

    def parse(self, model: type[Model]) -> Model:
        """Validate the fields, taking keys in any letter case; errors name the place and field."""
        names = {fold(name): name for name in model.model_fields}
        fields: dict[str, Any] = {}
        for key, value in self.fields.items():
            name = names.get(fold(key), key)
            if fields.setdefault(name, value) != value:
                raise InputError(f"{self.where}: {name}: given twice, with different values")
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            raise explain(error, self.where, model.model_fields) from None


def fold(key: str) -> str:
    """A key or column name, apart from how it was typed."""
    return key.strip().casefold().replace("-", "_").replace(" ", "_")


def explain(error: ValidationError, where: str, known: Iterable[str] = ()) -> InputError:
    problems = []
    for problem in error.errors()[:5]:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "unknown key" + suggestion(str(problem["loc"][-1]), known)
        elif problem.get("ctx", {}).get("pattern") == r"\S":
            message = "must not be empty"
        problems.append(f"{field}: {message}" if field else message)
    return InputError(f"{where}: {'; '.join(problems)}")


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise InputError(f"{path}: not valid TOML: {error}{line}") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_NESTING} deep") from None


def read_records(path: Path, columns: Iterable[str] = ()) -> Iterator[Record]:
    """The rows of a JSON, JSON Lines, Parquet or CSV file. `columns` finds a CSV's header."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet_records(path)
    if suffix in (".csv", ".tsv"):
        return csv_records(path, columns)
    return json_records(path)


def json_records(path: Path) -> Iterator[Record]:
    """Objects one after another, in an array or not, however they are laid out on lines."""
    text = read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    position, line, in_array = 0, 1, False
    while position < len(text):
        character = text[position]
        if character.isspace() or character == "," or character == "[]"[in_array]:
            line += character == "\n"
            in_array ^= character in "[]"
            position += 1
            continue
        where = f"{path}:{line}"
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON: {_cause(error)}") from None
        except RecursionError:
            raise InputError(f"{where}: nested more than {MAX_NESTING} deep") from None
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if not isinstance(value, dict):
            raise InputError(f"{where}: expected a JSON object, found {type(value).__name__}")
        if end - position > MAX_ROW_CHARACTERS:
            raise InputError(f"{where}: the row is over {MAX_ROW_CHARACTERS // 2**20} MiB")
        _check_nesting(value, where)
        yield Record(where, value)
        line += text.count("\n", position, end)
        position = end
    if in_array:
        raise InputError(f"{path}:{line}: the array is never closed; is the file cut short?")


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 30]
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "there is a comma after the last item"
    return f"{error.msg}, at {rest!r}" if rest else "the file ends too soon"


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise ValueError(f"{key}: given twice, with different values")
    return fields


def _check_nesting(row: Mapping[str, Any], where: str) -> None:
    level: list[Any] = [row]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise InputError(f"{where}: nested more than {MAX_NESTING} deep")


def csv_rows(
    path: Path, columns: Iterable[str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """A table's folded header, and its other non-empty rows with their line numbers.

    The header is the first line that holds all of `columns` under some separator, so a title
    above it is passed over.
    """
    wanted = set(columns)
    lines = io.StringIO(read_text(path), newline="")
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    for header_line in range(1, MAX_LINES_ABOVE_HEADER + 2):
        text = lines.readline()
        for separator in ",;\t|":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            header = [fold(cell) for cell in cells]
            if any(header) and wanted <= set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{path}:{header_line}: two columns are named {twice[0]}")
                return header, _rows_below(path, lines, separator, header, header_line)
    raise InputError(f"{path}: found no header with the columns {', '.join(sorted(wanted))}")


def _rows_below(
    path: Path, lines: io.StringIO, separator: str, header: list[str], header_line: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, text = len(header), lines.getvalue()
    last_line = None if text.endswith(("\n", "\r")) else text.count("\n") + 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if not any(cells):
                continue
            line = header_line + reader.line_num
            if len(cells) != width:
                if any(cells[width:]):
                    raise InputError(f"{path}:{line}: {len(cells)} cells under {width} columns")
                if len(cells) < width and line == last_line:
                    raise InputError(f"{path}:{line}: the last row is short; is the file cut off?")
                cells = (cells + [""] * width)[:width]
            yield line, cells
    except csv.Error as error:
        raise InputError(f"{path}:{header_line + reader.line_num}: {error}") from None


def csv_records(path: Path, columns: Iterable[str]) -> Iterator[Record]:
    header, rows = csv_rows(path, columns)
    for line, cells in rows:
        yield Record(f"{path}:{line}", {k: v for k, v in zip(header, cells, strict=True) if k})


def _parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=256)
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield Record(f"{path}: row {number}", row)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None
