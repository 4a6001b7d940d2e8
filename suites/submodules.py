"""The submodules of a commit, each at the commit that it is pinned to."""

import logging
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairtrial.errors import TaskError
from fairtrial.suites.mirrors import Mirrors, git_in

_ON_GITHUB = re.compile(r"(?:\w+://|git@)github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_log = logging.getLogger("fairtrial")


class Submodule(NamedTuple):
    path: str
    mirror: Path
    commit: str


def submodules(mirrors: Mirrors, repo: str, commit: str, under: str = "") -> Iterator[Submodule]:
    """Parents come first. One that cannot be had is left out, since many tests need none."""
    git = git_in(mirrors.holding(repo, commit))
    listing = git.config("-z", "--blob", f"{commit}:.gitmodules", "--list", with_exceptions=False)
    settings = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    for key, path in settings.items():
        entry = (
            git.ls_tree(commit, "--", path, with_exceptions=False) if key.endswith(".path") else ""
        )
        if not entry.startswith("160000 "):
            continue
        pinned, address = entry.split()[2], settings.get(f"{key.removesuffix('path')}url", "")
        try:
            own = _repository(address, repo)
            yield Submodule(under + path, mirrors.holding(own, pinned), pinned)
            yield from submodules(mirrors, own, pinned, f"{under}{path}/")
        except TaskError as error:
            _log.warning("The submodule %s of %s is left empty: %s", path, repo, error.reason)


def _repository(address: str, parent: str) -> str:
    """As a task would name it, so that `--repo-url` applies to it too."""
    if address.startswith(("./", "../")):
        scheme, mark, rest = parent.rpartition("://")
        joined = scheme + mark + posixpath.normpath(f"{rest}/{address}")
        return joined.removesuffix(".git") if re.fullmatch(r"[\w.-]+/[\w.-]+", joined) else joined
    if on_github := _ON_GITHUB.fullmatch(address):
        return on_github[1]
    if not re.match(r"https?://|ssh://|git://|\w+@[\w.-]+:", address):
        raise TaskError("mirror", f"{address!r} is not the address of a server")
    return address
