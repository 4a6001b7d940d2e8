"""The one place that reads users' files: text, TOML, and rows of JSON, CSV or Parquet."""

import csv
import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

from fairtrial.errors import InputError
from fairtrial.records import Record, fold, near_miss

MAX_ROW_CHARACTERS = 64 * 2**20
MAX_NESTING = 64
MAX_LINES_ABOVE_HEADER = 20

_BETWEEN_ROWS = re.compile(r"[\s,]+")
_TOO_LONG = f"the row is over {MAX_ROW_CHARACTERS // 2**20} MiB"
_TOO_DEEP = f"nested more than {MAX_NESTING} deep"


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        # A pipe cannot be read again to find the line.
        with path.open("rb") if path.is_file() else BytesIO() as raw:
            valid = takewhile(lambda line: line.decode(errors="ignore").encode() == line, raw)
            number = 1 + sum(1 for _ in valid)
        raise InputError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8") from None


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return file.read()


def read_source(path: Path) -> str:
    """Text with Unix line endings, so that a checkout on Windows runs and hashes the same."""
    return read_text(path).replace("\r\n", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise InputError(f"{path}: not valid TOML: {error}{line}") from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    if nests_deeper(tables, MAX_NESTING):
        raise InputError(f"{path}: {_TOO_DEEP}")
    return tables


def read_records(
    path: Path, columns: Iterable[str] = (), verbatim: Collection[str] = ()
) -> Iterator[Record]:
    """The rows of a JSON, JSON Lines, Parquet or CSV file.

    `columns` finds a CSV's header. Its cells are trimmed, except in the columns `verbatim`.
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet_records(path)
    if suffix in (".csv", ".tsv"):
        return _csv_records(path, set(columns), verbatim)
    return json_records(path)


def json_records(path: Path) -> Iterator[Record]:
    """Objects one after another, in an array or not, however they are laid out on lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    text, start, line, in_array, is_all = "", 0, 1, False, False
    with _opened(path) as file:
        while start < len(text) or not is_all:
            # The text in hand is longer than any row may be, so one call decodes a row.
            if not is_all and len(text) - start <= MAX_ROW_CHARACTERS:
                more = file.read(MAX_ROW_CHARACTERS + 1)
                text, start, is_all = text[start:] + more, 0, not more
                continue
            if between := _BETWEEN_ROWS.match(text, start):
                end = between.end()
            elif text[start] == "[]"[in_array]:
                end, in_array = start + 1, not in_array
            else:
                fields, end = _decoded(decoder, text, start, path, line)
                yield Record(f"{path}:{line}", fields)
            line, start = line + text.count("\n", start, end), end
    if in_array:
        raise InputError(f"{path}:{line}: the array is never closed; is the file cut short?")


def _decoded(
    decoder: json.JSONDecoder, text: str, start: int, path: Path, line: int
) -> tuple[dict[str, Any], int]:
    try:
        value, end = decoder.raw_decode(text, start)
        if end - start > MAX_ROW_CHARACTERS:
            raise ValueError(_TOO_LONG)
        if not isinstance(value, dict):
            raise ValueError(f"expected a JSON object, found {type(value).__name__}")
        # Counting brackets clears nearly every row, at a fraction of the cost of walking it.
        brackets = text.count("{", start, end) + text.count("[", start, end)
        if brackets > MAX_NESTING and nests_deeper(value, MAX_NESTING):
            raise RecursionError
        return value, end
    except json.JSONDecodeError as error:
        reached = len(text) if error.msg.startswith("Unterminated") else error.pos
        if reached - start >= MAX_ROW_CHARACTERS:
            raise InputError(f"{path}:{line}: {_TOO_LONG}") from None
        line += text.count("\n", start, error.pos)
        raise InputError(f"{path}:{line}: not valid JSON: {_cause(error)}") from None
    except RecursionError:
        raise InputError(f"{path}:{line}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise InputError(f"{path}:{line}: {error}") from None


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 30]
    # From Python 3.13, the error points at the comma and names it.
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("}", "]"))):
        return "there is a comma after the last item"
    return f"{error.msg}, at {rest!r}" if rest else "the file ends too soon"


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] is not value and fields[key] != value:
                raise ValueError(f"{key}: given twice, with different values")
    return fields


def nests_deeper(fields: Mapping[str, Any], limit: int) -> bool:
    level: list[Any] = [fields]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True


def _csv_records(path: Path, columns: set[str], verbatim: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    number, row_size, last_line = 0, 0, ""

    def counted_lines() -> Iterator[str]:
        nonlocal number, row_size, last_line
        with _opened(path) as file:
            while line := file.readline(MAX_ROW_CHARACTERS + 1):
                number, row_size, last_line = number + 1, row_size + len(line), line
                if row_size > MAX_ROW_CHARACTERS:
                    raise InputError(f"{path}:{number}: {_TOO_LONG}")
                yield line

    lines = counted_lines()
    header, separator = _header(path, lines, columns)
    width, row_size = len(header), 0
    untrimmed = [(place, name) for place, name in enumerate(header) if name in verbatim]
    try:
        for raw in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            where, cells, row_size = f"{path}:{number}", list(map(str.strip, raw)), 0
            if not any(cells):
                continue
            if len(cells) != width:
                if any(cells[width:]):
                    raise InputError(f"{where}: {len(cells)} cells under {width} columns")
                if len(cells) < width and not last_line.endswith(("\n", "\r")):
                    raise InputError(f"{where}: the last row is short; is the file cut off?")
                cells += [""] * (width - len(cells))
            fields = dict(zip(header, cells, strict=False))
            fields.pop("", None)
            for place, name in untrimmed:
                fields[name] = fields[name] and raw[place]
            yield Record(where, fields)
    except csv.Error as error:
        raise InputError(f"{path}:{number}: {error}") from None


def _header(path: Path, lines: Iterator[str], wanted: set[str]) -> tuple[list[str], str]:
    """The first line with the wanted columns, and its separator. A title is passed over."""
    seen: set[str] = set()
    for number, text in zip(range(1, MAX_LINES_ABOVE_HEADER + 2), lines, strict=False):
        for separator in ",;\t|":
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            header = [fold(cell) for cell in cells]
            if any(header) and wanted <= set(header):
                if twice := [name for name, times in Counter(header).items() if name and times > 1]:
                    raise InputError(f"{path}:{number}: two columns are named {twice[0]}")
                return header, separator
            seen.update(name for name in header if len(name) < 100)
    slips = [name for name in sorted(seen - wanted) if near_miss(name, frozenset(wanted - seen))]
    hint = f" (is {slips[0]!r} misspelt?)" if slips else ""
    raise InputError(f"{path}: found no header with the columns {', '.join(sorted(wanted))}{hint}")


def _parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    number = 0
    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=256):
            is_large = batch.nbytes > MAX_ROW_CHARACTERS
            for place, row in enumerate(batch.to_pylist()):
                number += 1
                if is_large and batch.slice(place, 1).nbytes > MAX_ROW_CHARACTERS:
                    raise InputError(f"{path}: row {number}: {_TOO_LONG}")
                yield Record(f"{path}: row {number}", row)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None
