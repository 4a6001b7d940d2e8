"""Gives a command the options of `Settings`, so that none is declared twice."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from fairtrial.runner.config.options import Settings

Command = Callable[..., None]

_CONFIG = inspect.Parameter(
    "config",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        Path | None, typer.Option(help="Options and agents; by default ./fairtrial.toml.")
    ],
)
_METAVARS = {"timeout": "TIME", "test_timeout": "TIME", "memory": "SIZE", "max_disk": "SIZE"}
_METAVAR_BY_TYPE = {int: "N", float: "NUMBER", Path: "PATH", str: "TEXT"}


def with_settings(*wanted: str) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter by the options of these groups and fields."""
    fields = [
        field
        for field in dataclasses.fields(Settings)
        if field.metadata and (field.name in wanted or field.metadata["group"] in wanted)
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(config: Path | None, **arguments: Any) -> None:
            from fairtrial.runner.config.loading import load_settings

            typed = {field.name: arguments.pop(field.name) for field in fields}
            given = {name: value for name, value in typed.items() if value not in (None, [])}
            command(settings=load_settings(config, **given), **arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
        parameters = [*own, *map(_parameter, fields), _CONFIG]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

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
        metavar=None if field.type is bool else _METAVARS.get(field.name, _metavar(field.type)),
        rich_help_panel=field.metadata["group"],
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
    elif _METAVARS.get(field.name) == "SIZE" and isinstance(default, int):
        default = f"{default / 2**30:g}g"
    elif isinstance(default, float):
        default = f"{default:g}"
    return f" Default: {default}."
