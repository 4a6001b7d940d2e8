"""Short digests of content, used as keys in caches, locks and manifests."""

import ast
import hashlib
import json
import re
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def digest(value: object) -> str:
    """The digest of JSON-like content."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def code_digest(*paths: Path) -> str:
    """The digest of what these files and folders do. Comments and layout do not change it."""
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))))
    return digest([_file_digest(file) for file in files if file.suffix in _CODE_SUFFIXES])


def class_digest(defined: type) -> str:
    """The digest of the package or file that defines a plugin's class."""
    package = sys.modules.get(defined.__module__.partition(".")[0])
    if package is None:
        # A module that was loaded from a user's file is named for its content.
        return defined.__module__
    return code_digest(*map(Path, getattr(package, "__path__", None) or [str(package.__file__)]))


_CODE_SUFFIXES = (".py", ".sh", ".json", ".md")
# Python 3.11 raises SystemError if two threads build syntax trees at once.
_PARSING = threading.Lock()


@cache
def _file_digest(file: Path) -> str:
    if file.suffix == ".py":
        with _PARSING:
            tree = ast.parse(file.read_bytes())
        return digest(list(_tokens(tree)))
    text = file.read_text(encoding="utf-8")
    return digest(re.sub(r"(?m)^\s*#.*\n", "", text) if file.suffix == ".sh" else text)


def _tokens(node: ast.AST) -> Iterator[object]:
    """Empty fields are left out, because each version of Python adds some."""
    yield type(node).__name__
    for name, value in ast.iter_fields(node):
        if name in ("annotation", "returns", "ctx") or value is None or value == []:
            continue
        yield name
        for item in value if isinstance(value, list) else [value]:
            if not isinstance(item, ast.AST):
                yield repr(item)
            elif not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)):
                yield from _tokens(item)
    yield None
