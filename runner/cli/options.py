"""Gives a command the options of `config.options`, so that none is declared twice."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from fairtrial.runner.config.options import GROUPS

Command = Callable[..., None]
# The options that the user gave, as keyword arguments for the Python API.
Given = dict[str, Any]

_CONFIG = inspect.Parameter(
    "config",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        Path | None, typer.Option(help="Options and agents; by default ./fairtrial.toml.")
    ],
)
_METAVAR_BY_TYPE = {int: "N", float: "NUMBER", Path: "PATH", str: "TEXT"}


def with_options(*wanted: type | str) -> Callable[[Command], Command]:
    """Replaces a command's `options` parameter by the options of these groups and names."""
    shared = [
        _parameter(field)
        for group in GROUPS.values()
        for field in dataclasses.fields(group)
        if field.metadata and (field.name in wanted or group in wanted)
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def parsed(**arguments: Any) -> None:
            typed = {each.name: arguments.pop(each.name) for each in (*shared, _CONFIG)}
            given = {name: value for name, value in typed.items() if value not in (None, [])}
            command(options=given, **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [*own, *shared, _CONFIG]
        parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parsed.__annotations__ = {p.name: p.annotation for p in parameters}
        return parsed

    return decorate


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    # Values arrive as text, so that the command line and the file share one validator.
    flag = "--" + field.name.replace("_", "-")
    names = [flag, *filter(None, [field.metadata["alias"]])]
    kind: Any = str | None
    if field.type is bool:
        kind, names = bool | None, [flag]
    elif get_origin(field.type) is tuple:
        kind = list[str] | None
    option = typer.Option(
        *names,
        help=field.metadata["help"] + _default_note(field),
        metavar=None if field.type is bool else field.metadata["unit"] or _metavar(field.type),
        show_default=False,
    )
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def _metavar(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    return _METAVAR_BY_TYPE.get(kind) or _metavar(get_args(kind)[0])


def _default_note(field: dataclasses.Field[Any]) -> str:
    default = field.default
    if not default:
        return ""
    if isinstance(default, tuple):
        default = ",".join(default)
    elif field.metadata["unit"] == "SIZE" and isinstance(default, int):
        default = f"{default / 2**30:g}g"
    elif isinstance(default, float):
        default = f"{default:g}"
    return f" Default: {default}."
