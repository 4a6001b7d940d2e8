"""Validates a table of results into columns, which take far less memory than Rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from fairtrial.errors import InputError
from fairtrial.records import Record, fold, near_miss
from fairtrial.runner.store.designs import Design
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.stops import Stop
from fairtrial.suites.task import CaseGroup

Columns = dict[str, list[Any]]
Parser = Callable[[Any], Any]

MAX_NAME_LENGTH = 500
MAX_NUMBER = 10**15
# The columns that describe a task, and the field of TaskLabels that each one fills.
LABEL_COLUMNS = {
    "repo": "repository",
    "repository": "repository",
    "category": "category",
    "tag": "tags",
    "tags": "tags",
}
# Text that a spreadsheet would run. Exports put a quote before it, and reading takes that off.
# Under another separator than ours, a cell also starts after a semicolon, tab or newline.
FORMULA = re.compile(r"(^|(?<=[;\t\n]))(?=['\"]*\s*[=+\-@])")
_GUARD = re.compile(r"(^|(?<=[;\t\n]))'(?=['\"]*\s*[=+\-@])")

_PASSES = {"pass", "passed", "resolved", "true", "t", "yes", "y", "1", "1.0", "1,0", "1.00"}
_FAILURES = {"fail", "failed", "unresolved", "false", "f", "no", "n", "0", "0.0", "0,0", "0.00"}
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,'\s])\d{3}(\1\d{3})*([.,]\d+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_EXPONENT = re.compile(r"[\d.]+[eE][-+]?\d+")
_KEY = ("task", "variant", "trial")
_DOCUMENTED = frozenset((*_KEY, "outcome", "passed", "tokens", "cached_tokens", "seconds", "steps"))
_NESTED: dict[str, Any] = {
    name: Row.model_fields[name].annotation
    for name in ("judges", "judge_replies", "flags", "failed_tests", "effects", "warnings")
} | {
    **dict.fromkeys(
        ("guards", "finish_reasons", "model_calls"),
        dict[str, Annotated[int, Field(ge=0, le=MAX_NUMBER)]],
    ),
    "metrics": dict[str, Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]],
    "case_group": CaseGroup,
    "stopped": Stop,
    "run_design": Design,
}


def read_table(records: Iterable[Record]) -> tuple[Columns, tuple[str, ...]]:
    """The columns that fairtrial knows, all of one length, and the names of the others."""
    columns: Columns = defaultdict(list)
    parsers, seen = _parsers(), set()
    names: dict[str, str | None] = {}
    for index, record in enumerate(records):
        row: dict[str, Any] = {}
        for key, value in record.fields.items():
            if key not in names:
                names[key] = _known_name(key, record, parsers)
            if name := names[key]:
                try:
                    if name in row:
                        raise ValueError("given twice")
                    row[name] = parsers[name](value)
                except (ValueError, TypeError) as error:
                    raise InputError(f"{record.where}: {key}: {_why(error, value)}") from None
        if None in (session := (row.get("task"), row.get("variant"), row.get("trial"))):
            raise InputError(f"{record.where}: {_KEY[session.index(None)]}: missing")
        row["outcome"] = _settled_outcome(record, row.pop("passed", None), row)
        seen.add(session)
        if len(seen) == index:
            which = "task {}, variant {}, trial {}".format(*session)
            raise InputError(f"{record.where}: a second row for {which}")
        for name, value in row.items():
            if len(column := columns[name]) < index:
                column += [None] * (index - len(column))
            column.append(value)
    for column in columns.values():
        column += [None] * (len(seen) - len(column))
    return dict(columns), tuple(key for key, name in names.items() if not name)


def _settled_outcome(record: Record, passed: str | None, row: dict[str, Any]) -> str:
    if outcome := row.get("outcome", passed):
        if passed not in (outcome, "excluded", None):
            raise InputError(f"{record.where}: `passed` and `outcome` disagree")
        return str(outcome)
    if "score" not in row:
        raise InputError(f"{record.where}: outcome: missing, and so are `passed` and `score`")
    return "excluded" if row["score"] is None else "pass" if row["score"] >= 1 else "fail"


def _known_name(key: str, record: Record, known: dict[str, Parser]) -> str | None:
    if (name := fold(key)) in known:
        return name
    if meant := near_miss(name, _DOCUMENTED - {*map(fold, record.fields)}):
        raise InputError(f"{record.where}: {key}: unknown column (did you mean {meant!r}?)")
    return None


def _why(error: Exception, value: Any) -> str:
    if isinstance(error, ValidationError):
        return f"{error.errors()[0]['msg']}, not {value!r:.80}"
    # The parsers' caches raise TypeError for a list or a mapping.
    return "expected a single value" if isinstance(error, TypeError) else str(error)


def _parsers() -> dict[str, Parser]:
    numbers: dict[Any, Parser] = {
        int: _number(int),
        int | None: _number(int),
        float | None: _number(float),
    }
    kinds: dict[str, Any] = {name: field.annotation for name, field in Row.model_fields.items()}
    scalars = {
        name: numbers.get(kind) or partial(_plain, TypeAdapter(kind))
        for name, kind in kinds.items()
        if name not in _NESTED
    }
    scalars |= {"task": _name, "variant": _name, "outcome": _outcome, "passed": _outcome}
    scalars |= {"benchmark_size": numbers[int], "planned": numbers[int]}
    scalars["score"] = _number(float, least=-MAX_NUMBER)
    # The caches also make equal values share their memory.
    cached = {name: lru_cache(2**16, typed=True)(parse) for name, parse in scalars.items()}
    nested = {name: partial(_nested, TypeAdapter(kind)) for name, kind in _NESTED.items()}
    labels = {column: _tags if name == "tags" else _label for column, name in LABEL_COLUMNS.items()}
    return {**cached, **nested, **labels, "notes": _notes}


def _name(value: Any) -> str | None:
    name = "" if value is None else _GUARD.sub("", str(value).strip())
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"a name has at most {MAX_NAME_LENGTH} characters")
    return name or None


def _outcome(value: Any) -> str:
    text = str(value).strip().casefold()
    if text in {*_PASSES, *_FAILURES, *_NO_VALUE, "excluded"}:
        return "pass" if text in _PASSES else "fail" if text in _FAILURES else "excluded"
    raise ValueError(f"expected pass or 1, fail or 0, or excluded or nothing, not {value!r:.80}")


def _number(kind: Any, least: int = 0) -> Parser:
    validate = TypeAdapter(Annotated[kind, Field(ge=least, le=MAX_NUMBER)]).validate_python

    def parse(value: Any) -> Any:
        if isinstance(value, str) and not value.isdigit():
            if value.casefold() in _NO_VALUE:
                return None
            if _AMBIGUOUS.fullmatch(value) and ("." if kind is int else ",") in value:
                raise ValueError(f"{value!r} could be thousands or a fraction; write it plainly")
            grouped = _GROUPED.fullmatch(value)
            if grouped and not (grouped[1] == "," and (grouped[3] or "").startswith(",")):
                value = value.replace(grouped[1], "")
            value = value.replace(",", ".")
            value = float(value) if _EXPONENT.fullmatch(value) else value
        return None if value is None or value != value else validate(value)

    return parse


def _plain(adapter: TypeAdapter[Any], value: Any) -> Any:
    value = _GUARD.sub("", value) if isinstance(value, str) else value
    return None if value in (None, "") else adapter.validate_python(value)


def _nested(adapter: TypeAdapter[Any], value: Any) -> Any:
    """A value with parts, which a CSV cell holds as JSON."""
    validate = adapter.validate_json if isinstance(value, str) else adapter.validate_python
    return validate(value) if value else None


def _notes(value: Any) -> tuple[str, ...] | None:
    """In an export, notes are a list. In a user's own table they are free text."""
    if isinstance(value, str) and re.fullmatch(r'\[".*"\]', value):
        value = from_json(value)
    return tuple(map(str, value if isinstance(value, list) else [value])) if value else None


def _label(value: Any) -> str | None:
    text = "" if value is None else _GUARD.sub("", str(value).strip())
    return None if text.casefold() in _NO_VALUE else text


def _tags(value: Any) -> tuple[str, ...]:
    """A list, or text in which commas or semicolons part the tags."""
    tags = _notes(value) or ()
    if len(tags) == 1 and not isinstance(value, list) and tags[0] == value:
        tags = tuple(re.split("[,;]", value))
    return tuple(filter(None, map(_label, tags)))
