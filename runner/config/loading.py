"""Builds validated `Options` from a command, the configuration file and a stored run."""

import dataclasses
import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import pytimeparse2
from pydantic import ByteSize, Field, TypeAdapter, ValidationError

from fairtrial.credentials import MASK, is_secret_header, masked
from fairtrial.errors import InputError, suggestion
from fairtrial.files import with_home
from fairtrial.images.recipes import parse_as_of
from fairtrial.readers import read_toml
from fairtrial.records import as_keyword, fold
from fairtrial.runner.config.options import FIELDS, GROUPS, Options, comma_list

DEFAULT_FILE = Path("fairtrial.toml")
_TASK_SOURCES = {"suite", "cases", "agent", "builtin"}
# These speak for one command only, so a stored run never supplies them.
_ONE_OFF = {"out", "yes", "regrade", "retry_excluded", "same_server", "config", "agents"}
# These say how much to run and where. A command that names its tasks gives its own.
_SCOPE = {
    *("split", "only", "limit", "max_cost", "requests_per_minute", "jobs", "ray", "cache_dir"),
    *("max_disk", "stop_early", "pilot", "gate", "gate_strict", "profile_out", "profile_model"),
    *("sample", "baseline_from", "max_wait"),
}


class _Size(ByteSize):
    """As in Docker, every spelling of a unit is binary: 4g, 4GB and 4GiB are the same."""

    byte_sizes = {"b": 1} | {
        prefix + suffix: 1024**power
        for power, prefix in enumerate("kmgt", 1)
        for suffix in ("", "b", "i", "ib")
    }
    byte_string_pattern = r"^\s*(\d+(?:\.\d+)?)\s*([a-zA-Z]+)?\s*$"
    byte_string_re = re.compile(byte_string_pattern)


def load_options(
    config: Path | str | None,
    given: Mapping[str, Any],
    stored: Mapping[str, Any] = {},
    given_before: Collection[str] = (),
) -> Options:
    """`given` wins, then what earlier commands on the stored run gave, then the file.

    `stored` is that run's `stored_options`, which also stand where none of those speak.
    """
    earlier_file = Path(stored.get("config") or "")
    if not config and earlier_file.is_file():
        config = earlier_file if "config" in given_before or not DEFAULT_FILE.is_file() else None
    path = Path(config) if config else DEFAULT_FILE if DEFAULT_FILE.is_file() else None
    from_file = _validated(read_toml(path), f"{path}: ", path.parent) if path else {}
    from_command = _validated(given, "--", Path())
    dropped = _ONE_OFF | (_SCOPE if from_command.keys() & _TASK_SOURCES else set())
    kept = {name: stored[name] for name in stored.keys() & FIELDS.keys() - dropped}
    from_run = _validated(kept, "the run's ", Path())
    insisted = {name: from_run[name] for name in from_run.keys() & given_before}

    values: dict[str, Any] = {"config": path}
    for layer in (from_run, from_file, insisted, from_command):
        # Naming tasks replaces an earlier choice of tasks, whichever way that one names them.
        if any(map(layer.get, _TASK_SOURCES)):
            values = {name: value for name, value in values.items() if name not in _TASK_SOURCES}
        values |= layer
    for name, value in values.items():
        if MASK in str(value) and value is from_run.get(name):
            raise InputError(f"--{name.replace('_', '-')} held a secret, so give it again")
    groups = {
        part: group(**{name: values[name] for name in values.keys() & group.__annotations__})
        for part, group in GROUPS.items()
    }
    return Options(
        **groups, given=tuple(sorted({*insisted, *from_command, *["config"] * bool(config)}))
    )


def stored_options(options: Options) -> dict[str, Any]:
    """The options as a run keeps them: JSON with absolute paths and no secrets."""
    values = options.values
    # The variants' definitions say what the agents are, and their `env` may hold keys.
    del values["agents"]
    values["models"] = {name: _without_keys(table) for name, table in values["models"].items()}
    for name in ("suite", "repo_url"):
        if values[name] and Path(values[name].partition("{")[0] or values[name]).exists():
            values[name] = Path(values[name])
    stored: dict[str, Any] = masked(json.loads(json.dumps(values, default=os.path.abspath)))
    return stored


def _without_keys(table: dict[str, Any]) -> dict[str, Any]:
    """A model's table. A header that only names a variable gives nothing away."""
    return {
        key: {k: MASK if is_secret_header(k) and "$" not in str(v) else v for k, v in value.items()}
        if fold(key) == "headers" and isinstance(value, dict)
        else value
        for key, value in table.items()
    }


def _validated(options: Mapping[str, Any], prefix: str, relative_to: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in options.items():
        name = fold(key)
        where = prefix + (key.replace("_", "-") if prefix == "--" else key)
        if name in values:
            raise InputError(f"{where}: given twice")
        if name not in FIELDS and isinstance(value, dict):
            values.setdefault("backends", {})[name] = value
        elif name not in FIELDS or name == "config":
            raise InputError(f"{where}: unknown option{suggestion(name, FIELDS)}")
        else:
            try:
                values[name] = _converted(FIELDS[name], value, relative_to)
            except ValidationError as error:
                unit = FIELDS[name].metadata.get("unit")
                hint = "; give a size with its unit, as in 512m or 4g" * (unit == "SIZE")
                problem = error.errors()[0]["msg"]
                raise InputError(f"{where}: {problem}, not {value!r}{hint}") from None
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
    return values


def _converted(field: dataclasses.Field[Any], value: Any, relative_to: Path) -> Any:
    kind: Any = field.type
    unit, least = field.metadata.get("unit"), field.metadata.get("least")
    if unit == "SIZE" and isinstance(value, str):
        value = int(TypeAdapter(_Size).validate_python(value))
    elif unit == "TIME" and isinstance(value, str):
        if (seconds := pytimeparse2.parse(value.strip())) is None:
            raise ValueError(f"expected something like 90s or 30m, not {value!r}")
        value = seconds
    elif field.name == "as_of":
        value = parse_as_of(value)
    elif get_origin(kind) is tuple:
        items = value if isinstance(value, (list, tuple)) else [value]
        if get_args(kind)[0] is str:
            if any(isinstance(item, float) for item in items):
                raise ValueError("write names in quotes, since 1.10 would otherwise be 1.1")
            items = comma_list(map(str, items))
        value = [item for item in items if item != ""]
    elif isinstance(value, bool) and kind is not bool:
        raise ValueError(f"expected a value, not {str(value).lower()}")
    bounded: Any = kind if least is None else Annotated[kind, Field(ge=least, lt=2**63)]
    value = TypeAdapter(bounded).validate_python(as_keyword(value, kind))

    if isinstance(value, tuple):
        return tuple(_anchored(item, relative_to) for item in value)
    if field.name == "suite" and value and (relative_to / value).exists():
        return str(relative_to / value)
    return fold(value) if field.name == "sandbox" else _anchored(value, relative_to)


def _anchored(value: Any, folder: Path) -> Any:
    return folder / with_home(value) if isinstance(value, Path) else value
