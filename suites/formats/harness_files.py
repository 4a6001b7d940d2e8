"""What `--harness` names: files of log parsers, and checkouts of benchmarks' own harnesses."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_source
from fairtrial.suites.formats.python_tasks import import_file
from fairtrial.suites.harness import SuppliedParsers

_REBENCH_PARSERS = "lib/agent/log_parsers.py"
_PRO_SCRIPTS = "run_scripts"
_LANGUAGES = ("c", "go", "java", "javascript", "php", "ruby", "rust")
_MULTILINGUAL_SPECS = [f"swebench/harness/constants/{language}.py" for language in _LANGUAGES]


class HarnessFiles:
    def __init__(self, paths: Sequence[Path] = ()) -> None:
        self._paths = paths
        known = (_REBENCH_PARSERS, _PRO_SCRIPTS, _MULTILINGUAL_SPECS[0])
        for path in paths:
            if not path.exists():
                raise InputError(f"--harness: {path} does not exist")
            if path.is_dir() and not any((path / name).exists() for name in known):
                raise InputError(f"--harness: {path} holds none of {', '.join(known)}")
        # These are read now, so that a fault in one is not taken for a bad row.
        self.parsers, self.multilingual = self._parsers(), self._multilingual()

    def _found(self, *names: str) -> list[Path]:
        return [path / name for path in self._paths for name in names if (path / name).is_file()]

    def _parsers(self) -> SuppliedParsers | None:
        files = [*self._found(_REBENCH_PARSERS), *filter(Path.is_file, self._paths)]
        functions = {name: each for file in files for name, each in _parsers_in(file).items()}
        sources = digest(list(map(read_source, files)))
        return SuppliedParsers(source_digest=sources, functions=functions) if files else None

    def pro_file(self, folder: str, instance: str, name: str) -> str:
        """The text of one of an instance's files in SWE-bench Pro's repository, if it is here."""
        return next(map(read_source, self._found(f"{folder}/{instance}/{name}")), "")

    def _multilingual(self) -> dict[str, dict[str, dict[str, Any]]]:
        """swebench 4's commands, by repository and then version."""
        return {
            repo: versions
            for file in self._found(*_MULTILINGUAL_SPECS)
            for name, table in vars(import_file(file)).items()
            if name.startswith("MAP_REPO_VERSION_TO_SPECS")
            for repo, versions in table.items()
        }


def _parsers_in(file: Path) -> dict[str, Callable[..., Any]]:
    names = vars(_import_with_neighbours(file.resolve())).items()
    found = {name: each for name, each in names if name.startswith("parse_") and callable(each)}
    if not found:
        raise InputError(f"--harness: {file} defines no function whose name starts with parse_")
    return found


def _import_with_neighbours(file: Path) -> ModuleType:
    """The file may import from its own folder, or from the package that it is part of."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    before = set(sys.modules)
    sys.path.insert(0, str(root))
    try:
        return import_file(file)
    finally:
        sys.path.remove(str(root))
        # Once they cannot be imported, these are pickled by value, and so reach remote workers.
        for name in sys.modules.keys() - before:
            top = name.partition(".")[0]
            if (root / top).is_dir() or (root / f"{top}.py").is_file():
                del sys.modules[name]
