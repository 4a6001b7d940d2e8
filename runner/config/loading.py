"""Builds validated `Settings` from the configuration file and the options given."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from fairtrial.errors import InputError, suggestion
from fairtrial.files import with_home
from fairtrial.images.recipes import Recipe, Recipes, load_recipes, parse_as_of
from fairtrial.readers import read_toml
from fairtrial.records import as_keyword, fold
from fairtrial.runner.config.options import Settings, comma_list

DEFAULT_FILE = Path("fairtrial.toml")
_FIELDS = {field.name: field for field in dataclasses.fields(Settings) if field.name != "config"}
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix in ("", "b", "i", "ib")
}
_UNITS = {"timeout": _SECONDS, "test_timeout": _SECONDS, "memory": _BYTES, "max_disk": _BYTES}


def load_settings(config: Path | str | None = None, **options: Any) -> Settings:
    """`options` win over the file, which is `config` or else ./fairtrial.toml if there is one."""
    path = Path(config) if config else DEFAULT_FILE if DEFAULT_FILE.is_file() else None
    values = _validated(read_toml(path), f"{path}: ", path.parent) if path else {}
    given = _validated(options, "--", Path())
    # Naming tasks replaces the file's choice of tasks, whichever way that one names them.
    if given.keys() & (sources := {"suite", "cases", "builtin"}):
        values = {name: value for name, value in values.items() if name not in sources}
    settings = Settings(**values | given, config=path)
    _check_tables(settings)
    return settings


def cache_dir(settings: Settings) -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fairtrial")
    return Path(settings.cache_dir or os.environ.get("FAIRTRIAL_CACHE_DIR") or shared).absolute()


def load_recipes_for(settings: Settings) -> Recipes:
    listed = load_recipes(settings.recipes) if settings.recipes else []
    given = {name: getattr(settings, name) for name in ("install", "test_cmd", "image", "as_of")}
    return Recipes(listed, Recipe(**given))


def _check_tables(settings: Settings) -> None:
    """Also those that this run leaves unused: an option typed below a table becomes its key."""
    if settings.agents:
        from fairtrial.runner.agents.outside.definition import agent_definition

        for name in settings.agents:
            agent_definition(name, settings)
    if settings.kubernetes:
        from fairtrial.runner.sandbox.kubernetes.options import kubernetes_options

        kubernetes_options(settings)


def _validated(options: Mapping[str, Any], prefix: str, relative_to: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in options.items():
        name = fold(key)
        where = prefix + (key.replace("_", "-") if prefix == "--" else key)
        if name not in _FIELDS:
            raise InputError(f"{where}: unknown option{suggestion(name, _FIELDS)}")
        if name in values:
            raise InputError(f"{where}: given twice")
        try:
            values[name] = _converted(_FIELDS[name], value, relative_to)
        except ValidationError as error:
            raise InputError(f"{where}: {error.errors()[0]['msg']}, not {value!r}") from None
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
    return values


def _converted(field: dataclasses.Field[Any], value: Any, relative_to: Path) -> Any:
    if field.name in _UNITS and isinstance(value, str):
        value = _quantity(value, _UNITS[field.name])
    elif field.name == "as_of":
        value = parse_as_of(value)
    elif get_origin(field.type) is tuple:
        items = value if isinstance(value, (list, tuple)) else [value]
        if get_args(field.type)[0] is str:
            if any(isinstance(item, float) for item in items):
                raise ValueError("write names in quotes, since 1.10 would otherwise be 1.1")
            items = comma_list(map(str, items))
        value = [item for item in items if item != ""]
    elif isinstance(value, bool) and field.type is not bool:
        raise ValueError(f"expected a value, not {str(value).lower()}")
    kind: Any = field.type
    value = TypeAdapter(kind).validate_python(as_keyword(value, kind))

    least = field.metadata.get("least")
    if least is not None and value is not None and not least <= value < float("inf"):
        unit = " bytes; give a unit, as in 4g" if _UNITS.get(field.name) is _BYTES else ""
        raise ValueError(f"must be at least {least}, not {value}{unit}")
    if isinstance(value, tuple):
        return tuple(_anchored(item, relative_to) for item in value)
    if field.name == "suite" and value and (relative_to / value).exists():
        return str(relative_to / value)
    return _anchored(value, relative_to)


def _anchored(value: Any, folder: Path) -> Any:
    return folder / with_home(value) if isinstance(value, Path) else value


def _quantity(text: str, units: Mapping[str, int]) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
    if not match or match[2] not in units:
        example = "90s or 30m" if units is _SECONDS else "512m or 4g"
        raise ValueError(f"expected something like {example}, not {text!r}")
    return round(float(match[1]) * units[match[2]])
