"""Finds the plugins of a run, and merges what they register with what is built in."""

import dataclasses
import inspect
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from fairtrial.errors import InputError, suggestion
from fairtrial.hashing import digest
from fairtrial.runner.plugins import built_in, metrics, trace_graders
from fairtrial.runner.plugins.registry import Plugin
from fairtrial.suites.formats.python_tasks import import_file

ENTRY_POINTS = "fairtrial.plugins"

Entry = TypeVar("Entry")


def _merged(modules: Iterable[ModuleType]) -> Plugin:
    merged = Plugin()
    for module in modules:
        plugin = getattr(module, "plugin", None)
        if not isinstance(plugin, Plugin):
            if hasattr(module, "TASKS"):
                continue
            raise InputError(f"{module.__file__}: defines neither `plugin = Plugin()` nor `TASKS`")
        for kind in dataclasses.fields(Plugin):
            known, new = getattr(merged, kind.name), getattr(plugin, kind.name)
            if taken := known.keys() & new.keys():
                raise InputError(f"{module.__file__}: {kind.name}: {min(taken)!r} is already taken")
            known.update(new)
    return merged


_BUILT_IN_MODULES = (built_in, metrics, trace_graders)
BUILT_IN = _merged(_BUILT_IN_MODULES)


def load_plugins(modules: Sequence[ModuleType]) -> Plugin:
    """All that these modules register, and all that is built in."""
    return _merged([*_BUILT_IN_MODULES, *modules])


def chosen(table: Mapping[str, Entry], names: Sequence[str], option: str) -> dict[str, Entry]:
    for name in names:
        if name not in table:
            raise InputError(
                f"{option}: unknown name {name!r}{suggestion(name, table)}; "
                f"known: {', '.join(table)}"
            )
    return {name: table[name] for name in names}


def source_digest(thing: type) -> str | None:
    """What identifies the code of a plugin's class. None for a built-in one."""
    if thing.__module__.startswith("fairtrial."):
        return None
    installed = sys.modules.get(thing.__module__)
    return digest(inspect.getsource(installed)) if installed else thing.__module__


def plugin_modules(files: Sequence[Path]) -> list[ModuleType]:
    modules = []
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise InputError(f"the plugin {entry.name} ({entry.value}): {error!r}") from None
        modules.append(sys.modules[entry.module])
    return list(dict.fromkeys([*modules, *map(import_file, files)]))
