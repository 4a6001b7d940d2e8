"""The one place that reads users' files: text, TOML, and rows of JSON, CSV or Parquet."""

import csv
import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.records import Record, fold, near_miss

MAX_ROW_CHARACTERS = 64 * 2**20
MAX_NESTING = 64
MAX_LINES_ABOVE_HEADER = 20

_READ_AHEAD = 2**20
_TOO_LONG = f"the row is over {MAX_ROW_CHARACTERS // 2**20} MiB"
_TOO_DEEP = f"nested more than {MAX_NESTING} deep"


def _lines(path: Path, longest: int = -1) -> Iterator[str]:
    """A text file's lines, with their own endings. One over `longest` comes in pieces."""
    number = 1
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            while line := file.readline(longest):
                number += line[-1] == "\n"
                yield line
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8") from None


def read_text(path: Path) -> str:
    return "".join(_lines(path))


def read_source(path: Path) -> str:
    """A checkout on Windows must neither break a script nor change its hash."""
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
    _check_nesting(tables, str(path))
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
    pieces = _lines(path, _READ_AHEAD)
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys)
    text, position, line, in_array = "", 0, 1, False
    while True:
        if position == len(text):
            text, position = _take(pieces, _READ_AHEAD), 0
            if not text:
                break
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
            if _ran_out(error):
                held = len(text) - position
                if held > MAX_ROW_CHARACTERS:
                    raise InputError(f"{where}: {_TOO_LONG}") from None
                # Doubling keeps the repeated parsing of a long row in proportion to its length.
                if more := _take(pieces, min(held, MAX_ROW_CHARACTERS - held) + _READ_AHEAD):
                    text, position = text[position:] + more, 0
                    continue
            line += text.count("\n", position, error.pos)
            raise InputError(f"{path}:{line}: not valid JSON: {_cause(error)}") from None
        except RecursionError:
            raise InputError(f"{where}: {_TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        if not isinstance(value, dict):
            raise InputError(f"{where}: expected a JSON object, found {type(value).__name__}")
        if end - position > MAX_ROW_CHARACTERS:
            raise InputError(f"{where}: {_TOO_LONG}")
        # Counting brackets clears nearly every row, at a fraction of the cost of walking it.
        if text.count("{", position, end) + text.count("[", position, end) > MAX_NESTING:
            _check_nesting(value, where)
        yield Record(where, value)
        line += text.count("\n", position, end)
        position = end
    if in_array:
        raise InputError(f"{path}:{line}: the array is never closed; is the file cut short?")


def _take(pieces: Iterator[str], characters: int) -> str:
    """At least so many characters, or all that are left."""
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (characters := characters - len(piece)) <= 0:
            break
    return "".join(taken)


def _ran_out(error: json.JSONDecodeError) -> bool:
    """Whether more text could mend it. A word or an escape that is cut is faulted at its start."""
    return error.msg.startswith("Unterminated") or error.pos > len(error.doc) - 16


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


def _check_nesting(row: Mapping[str, Any], where: str) -> None:
    if nests_deeper(row, MAX_NESTING):
        raise InputError(f"{where}: {_TOO_DEEP}")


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
        for last_line in _lines(path, MAX_ROW_CHARACTERS + 1):
            number += 1
            if (row_size := row_size + len(last_line)) > MAX_ROW_CHARACTERS:
                raise InputError(f"{path}:{number}: {_TOO_LONG}")
            yield last_line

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
