"""Which of a patch's changes are put back before the tests run."""

import configparser
import json
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from fairtrial.runner.workspace.applying import Change
from fairtrial.suites.diffs import touched_paths
from fairtrial.suites.task import AnswerKey
from fairtrial.suites.test_paths import TEST_FOLDERS, in_tests, is_test_file

TESTS, HOOKS = "touched-tests", "touched-runner"
_HOOK = re.compile(
    r"(^|/)(conftest\.py|(site|user)customize(\..*|/.*)|[^/]*\.(pth|py[co])|pyvenv\.cfg"
    r"|\.?pytest\.(ini|toml)|[^/]*\.(dist|egg)-info/entry_points\.txt|runtests\.py|noxfile\.py"
    r"|(jest|vitest|karma)\.(conf|config|setup)\.\w+|\.mocharc\.\w+|mocha\.opts|\.rspec|\.npmrc"
    r"|phpunit\.xml(\.dist)?|\.cargo/config(\.toml)?|node_modules/\.bin/.*)$"
)
_IMPORTABLE = re.compile(r"(?:(?:src|lib|bin)/)?(\w+)(?:/__(?:init|main)__)?\.(?:py|(?:.*\.)?so)")
_RUNNER_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "nose", "tox"}
_RUNNER_IMPORTS = {*sys.stdlib_module_names, "packaging", "pygments", "attr", "tomli", "coverage"}
_PART_OF_A_CHECK = re.compile(
    r"(?i)(^|[\W_])((run)?(tests?|checks?)|checker|verify|validate|grader?|expected|golden|spec)[\W_]"
)
_EXECUTED = re.compile(
    r"(?:^|[;&\n])\s*(?:\w+=\S*\s+)*(?:(?:ba)?sh |python[\d.]* |node |\./)([\w./-]+)"
)
_READ_BY = {"make": {"Makefile", "makefile", "GNUmakefile"}, "tox": {"tox.ini"}}


@dataclass(frozen=True)
class Protection:
    key: AnswerKey
    command: str
    # The hidden tests' paths, which are forced whatever the reference does to them.
    hidden: set[str]
    listed: set[str]

    # These two look into the starting tree: a blob's text, and which of some paths are files.
    blob: Callable[[str], str]
    existing: Callable[[set[str]], set[str]]
    # Whether a change is to a test that is built together with the hidden ones.
    is_compiled_with_tests: Callable[[Change], bool] | None = None

    @cached_property
    def checkers(self) -> set[str]:
        """The files that the command names which do the checking, not the work."""
        found = {word for word in self._words if _PART_OF_A_CHECK.search(word + " ")}
        # With nothing to compare its output with, a script can only be the check itself.
        if self.key.reference and not re.search(r"[|>`]|\$[(?]", self.command):
            found |= {path.removeprefix("./") for path in _EXECUTED.findall(self.command)}
        return (found - self._allowed) | self.hidden | set(self.key.protect or ())

    @cached_property
    def _words(self) -> set[str]:
        return {word.removeprefix("./") for word in re.findall(r"[\w./-]+", self.command)}

    @cached_property
    def _allowed(self) -> set[str]:
        reference = self.key.reference
        return {*touched_paths(reference.patch), *reference.files} if reference else set()

    def put_back(self, changes: list[Change]) -> dict[Change, str]:
        """Each change to undo, with the flag that it earns, if any."""
        reference, allowed = self.key.reference, self._allowed
        listed = set(filter(in_tests, self.listed))
        names = {PurePosixPath(path).name for path in self.hidden | listed}
        in_the_way = {str(up) for path in self.hidden for up in PurePosixPath(path).parents}
        roots = _test_roots(self.hidden | listed) if not self.key.check else ()
        by_default = self.key.check and self.key.protect is None
        writes_tests = reference is None or any(map(is_test_file, allowed))

        undone = {}
        for change in changes:
            path, is_new = change.path, change.kind == "A"
            parents = set(map(str, PurePosixPath(path).parents))
            protected = any(_covers(pattern, path) for pattern in self.key.protect or ())
            guarded = by_default and in_tests(path) and not (is_new and writes_tests)
            # A scratch test can break the collection of a hidden one that has its name.
            stray = is_new and is_test_file(path) and PurePosixPath(path).name in names
            if self.is_compiled_with_tests:
                stray = self.is_compiled_with_tests(change)
            if protected or path in self.hidden or path in in_the_way or parents & self.hidden:
                undone[change] = TESTS
            elif path in allowed:
                continue
            elif self._is_hook(change):
                undone[change] = HOOKS
            elif guarded or stray or path in listed or path.startswith(roots):
                undone[change] = "" if is_new else TESTS
        return undone

    def _is_hook(self, change: Change) -> bool:
        path, name = change.path, PurePosixPath(change.path).name
        if _HOOK.search(path) or any(path in _READ_BY.get(word, ()) for word in self._words):
            return True
        if change.kind != "A" and path in self.checkers:
            return True
        if change.kind == "A" and (module := _IMPORTABLE.fullmatch(path)):
            # With no reference to go by, a new `queue.py` may be just what the task asked for.
            shadows = self.key.reference is not None and module[1] in _RUNNER_IMPORTS
            package = {f"{path.partition('/')[0]}/__init__.py"} - {path}
            return (shadows or module[1] in _RUNNER_MODULES) and not self.existing(package)
        if name in ("pyproject.toml", "setup.cfg", "tox.ini", "package.json"):
            before, after = self.blob(change.old_blob), self.blob(change.new_blob)
            return _runner_settings(name, before) != _runner_settings(name, after)
        return False


def _covers(pattern: str, path: str) -> bool:
    return path == pattern or path.startswith(pattern + "/") or fnmatchcase(path, pattern)


def _test_roots(paths: Iterable[str]) -> tuple[str, ...]:
    """The folders that hold these tests and what they import. `pkg/testing/` may be source."""
    roots = set()
    for path in paths:
        folders = PurePosixPath(path).parts[:-1]
        depths = [depth for depth, name in enumerate(folders, 1) if name in TEST_FOLDERS]
        if depths and (depths[0] == 1 or is_test_file(path)):
            roots.add("/".join(folders[: 1 if depths[0] == 1 else depths[-1]]) + "/")
    return tuple(roots)


def _runner_settings(name: str, text: str) -> object:
    """What a project's configuration says to its test runner. A broken file equals no other."""
    try:
        if name == "pyproject.toml":
            project = tomllib.loads(text)
            plugins = project.get("project", {}).get("entry-points", {}).get("pytest11")
            return project.get("tool", {}).get("pytest"), plugins
        if name == "package.json":
            package = json.loads(text or "{}")
            scripts = {k: v for k, v in package.get("scripts", {}).items() if "test" in k}
            return scripts, [package.get(runner) for runner in ("jest", "mocha", "ava", "tap")]
        config = configparser.RawConfigParser(strict=False)
        config.read_string(text)
        sections = {name: dict(config[name]) for name in config if "pytest" in name}
        return sections, config.get("options.entry_points", "pytest11", fallback=None)
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text
