"""Recipes for Python projects that use pip, uv or Poetry."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairtrial.images.builder import DEFAULT_PYTHON
from fairtrial.images.recipes import Recipe
from fairtrial.readers import read_toml

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_FOR_TESTS = ("test", "tests", "testing")
_REQUIREMENT_FILES = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt")
_REQUIREMENT_FILES_BELOW = ("requirements/{}.txt", "{}/requirements.txt")
_PLUGINS = {"--cov": "pytest-cov", "--numprocesses": "pytest-xdist", "--timeout": "pytest-timeout"}


def recipe(root: Path) -> Recipe:
    file = root / "pyproject.toml"
    settings = read_toml(file) if file.is_file() else {}
    project = settings.get("project", {})
    # An older commit may lack a file or an extra that the newest has, so neither is demanded.
    lists = _requirement_files(root)
    listed = [f"[ ! -f {name} ] || uv pip install -r {name}" for name in lists]
    extras = ",".join(_for_tests(project.get("optional-dependencies", {})) or _FOR_TESTS)
    locked = "uv export --frozen --no-hashes --no-emit-workspace | uv pip install -r -"
    shared = [locked] if (root / "uv.lock").is_file() else []
    shared += ["uv pip install -r pyproject.toml"] if project else []
    is_package = project or "poetry" in settings.get("tool", {}) or (root / "setup.py").is_file()
    install = [f"uv pip install -e {shlex.quote(f'.[{extras}]')}"] if is_package else []
    # Without the project's source some of these fail, and then the install does their work.
    dependencies = "\n".join(f"{step} || true" for step in shared + listed)
    return Recipe(
        python=_version(settings),
        packages=tuple(dict.fromkeys(["pytest", *_test_packages(root, settings)])),
        dependency_files=("pyproject.toml", "uv.lock", *lists) if dependencies else (),
        dependencies=dependencies or None,
        install="\n".join(listed + install) or "true",
        test_cmd="python -m pytest {tests}",
        verify="python -m pytest -q",
    )


def _for_tests(groups: Mapping[str, Any]) -> list[str]:
    return [name for name in _FOR_TESTS if name in groups] or ["dev"] * ("dev" in groups)


def _requirement_files(root: Path) -> list[str]:
    def existing(*kinds: str) -> list[str]:
        forms = _REQUIREMENT_FILES + _REQUIREMENT_FILES_BELOW
        names = (form.format(kind) for form in forms for kind in kinds)
        return [name for name in names if (root / name).is_file()]

    main = ["requirements.txt"] if (root / "requirements.txt").is_file() else []
    return main + (existing(*_FOR_TESTS) or existing("dev"))


def _test_packages(root: Path, settings: Mapping[str, Any]) -> list[str]:
    groups = settings.get("dependency-groups", {})
    wanted, packages = _for_tests(groups), []
    for name in wanted:
        for entry in groups.get(name, ()):
            if isinstance(entry, str):
                packages.append(entry)
            elif entry.get("include-group") not in wanted:
                wanted.append(entry.get("include-group"))
    # Poetry writes versions in a form of its own, so only the names are taken.
    poetry = settings.get("tool", {}).get("poetry", {})
    tables = [poetry["group"][name] for name in _for_tests(poetry.get("group", {}))]
    for table in [poetry.get("dev-dependencies", {}), *(t.get("dependencies", {}) for t in tables)]:
        packages += [name for name, source in table.items() if "path" not in source]
    files = (root / name for name in ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini"))
    options = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    return packages + [plugin for option, plugin in _PLUGINS.items() if option in options]


def _version(settings: Mapping[str, Any]) -> str:
    poetry = settings.get("tool", {}).get("poetry", {}).get("dependencies", {})
    wanted = settings.get("project", {}).get("requires-python") or poetry.get("python", "")
    minor = int(DEFAULT_PYTHON.partition(".")[2])
    if below := re.search(r"<(=?)\s*3\.(\d+)", wanted):
        minor = min(minor, int(below[2]) - (not below[1]))
    if least := re.search(r"(?:>=|\^|~=?|==)\s*3\.(\d+)", wanted):
        minor = max(minor, int(least[1]))
    return f"3.{minor}"
