"""Validates a table of results into columns, which hold a million rows where Rows would not."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from fairtrial.errors import InputError
from fairtrial.records import Record, fold, near_miss
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.stops import Stop
from fairtrial.suites.task import CaseGroup

Columns = dict[str, list[Any]]
Parser = Callable[[Any], Any]

MAX_NAME_LENGTH = 500
MAX_NUMBER = 10**15
# Text that a spreadsheet would run. Exports put a quote before it, and reading takes that off.
# Under another separator than ours, a cell also starts after a semicolon, tab or newline.
FORMULA = re.compile(r"(^|(?<=[;\t\n]))(?=['\"]*\s*[=+\-@])")
_GUARD = re.compile(r"(^|(?<=[;\t\n]))'(?=['\"]*\s*[=+\-@])")

_OUTCOMES = {
    spelling: outcome
    for outcome, spellings in {
        "pass": "pass passed resolved true t yes y 1 1.0 1,0 1.00",
        "fail": "fail failed unresolved false f no n 0 0.0 0,0 0.00",
        "excluded": "excluded",
    }.items()
    for spelling in spellings.split()
}
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,'\s])\d{3}(\1\d{3})*([.,]\d+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_EXPONENT = re.compile(r"[\d.]+[eE][-+]?\d+")
_KEY = ("task", "variant", "trial")
_DOCUMENTED = frozenset((*_KEY, "outcome", "passed", "tokens", "cached_tokens", "seconds", "steps"))
_NESTED: dict[str, Any] = {
    name: Row.model_fields[name].annotation for name in ("judges", "flags", "failed_tests")
} | {
    "guards": dict[str, Annotated[int, Field(ge=0, le=MAX_NUMBER)]],
    "metrics": dict[str, Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]],
    "case_group": CaseGroup,
    "stopped": Stop,
}


def read_table(records: Iterable[Record]) -> tuple[Columns, tuple[str, ...]]:
    """The columns that fairtrial knows, all of one length, and the names of the others."""
    columns: Columns = {name: [] for name in (*_KEY, "outcome", "passed")}
    parsers = _parsers()
    readers: dict[str, tuple[list[Any], Parser] | None] = {}
    tasks, variants, trials, outcomes, passes = columns.values()
    seen = set()
    for count, record in enumerate(records):
        for key, value in record.fields.items():
            if key not in readers:
                name = _known_name(key, record, parsers)
                readers[key] = (columns.setdefault(name, []), parsers[name]) if name else None
            if reader := readers[key]:
                column, parse = reader
                try:
                    if len(column) != count:
                        if len(column) > count:
                            raise ValueError("given twice")
                        column += [None] * (count - len(column))
                    column.append(parse(value))
                except (ValueError, TypeError) as error:
                    raise InputError(f"{record.where}: {key}: {_why(error, value)}") from None
        for name in _KEY:
            if len(columns[name]) == count or columns[name][-1] is None:
                raise InputError(f"{record.where}: {name}: missing")
        _settle_outcome(record, outcomes, passes, count)
        seen.add((tasks[-1], variants[-1], trials[-1]))
        if len(seen) == count:
            raise InputError(
                f"{record.where}: a second row for task {tasks[-1]}, variant {variants[-1]}, "
                f"trial {trials[-1]}"
            )
    del columns["passed"]
    for column in columns.values():
        column += [None] * (len(tasks) - len(column))
    return columns, tuple(key for key, reader in readers.items() if not reader)


def _settle_outcome(record: Record, outcomes: list[Any], passes: list[Any], count: int) -> None:
    if len(outcomes) == count:
        if len(passes) <= count:
            raise InputError(f"{record.where}: outcome: missing, and so is `passed`")
        outcomes.append(passes[count])
    elif len(passes) > count and passes[count] not in (outcomes[count], "excluded"):
        raise InputError(f"{record.where}: `passed` and `outcome` disagree")


def _known_name(key: str, record: Record, known: dict[str, Parser]) -> str | None:
    if (name := fold(key)) in known:
        return name
    if meant := near_miss(name, _DOCUMENTED - {*map(fold, record.fields)}):
        raise InputError(f"{record.where}: {key}: unknown column (did you mean {meant!r}?)")
    return None


def _why(error: Exception, value: Any) -> str:
    if isinstance(error, ValidationError):
        return f"{error.errors()[0]['msg']}, not {value!r:.80}"
    # The caches refuse what cannot be hashed.
    return "expected a single value" if isinstance(error, TypeError) else str(error)


def _parsers() -> dict[str, Parser]:
    scalars: dict[str, Parser] = dict.fromkeys(("task", "variant"), _name)
    scalars |= dict.fromkeys(("outcome", "passed"), _outcome)
    for name, field in Row.model_fields.items():
        if field.annotation in (int, int | None):
            scalars[name] = _number(int)
        elif field.annotation == float | None:
            scalars[name] = _number(float)
        elif name not in scalars and name not in _NESTED:
            scalars[name] = _plain(field.annotation)
    scalars["benchmark_size"] = scalars["planned"] = _number(int)
    # The caches also make equal values share their memory.
    cached = {name: lru_cache(2**16, typed=True)(parse) for name, parse in scalars.items()}
    return cached | {name: _nested(kind) for name, kind in _NESTED.items()} | {"notes": _notes}


def _unquoted(text: str) -> str:
    return _GUARD.sub("", text)


def _name(value: Any) -> str | None:
    name = "" if value is None else _unquoted(str(value).strip())
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"a name has at most {MAX_NAME_LENGTH} characters")
    return name or None


def _outcome(value: Any) -> str:
    text = str(value).strip().casefold()
    if text not in _OUTCOMES and text not in _NO_VALUE:
        raise ValueError(
            f"expected pass or 1, fail or 0, or excluded or nothing, not {value!r:.80}"
        )
    return _OUTCOMES.get(text, "excluded")


def _number(kind: Any) -> Parser:
    validate = TypeAdapter(Annotated[kind, Field(ge=0, le=MAX_NUMBER)]).validator.validate_python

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


def _plain(kind: Any) -> Parser:
    validate = TypeAdapter(kind).validate_python

    def parse(value: Any) -> Any:
        if value in (None, ""):
            return None
        return validate(_unquoted(value) if isinstance(value, str) else value)

    return parse


def _nested(kind: Any) -> Parser:
    """A value with parts, which a CSV cell holds as JSON."""
    adapter = TypeAdapter(kind)

    def parse(value: Any) -> Any:
        validate = adapter.validate_json if isinstance(value, str) else adapter.validate_python
        return validate(value) if value else None

    return parse


def _notes(value: Any) -> tuple[str, ...] | None:
    """Ours are a list. In a table of the user's own, a column of this name is free text."""
    if isinstance(value, str) and re.fullmatch(r'\[".*"\]', value):
        value = from_json(value)
    return tuple(map(str, value if isinstance(value, list) else [value])) if value else None
