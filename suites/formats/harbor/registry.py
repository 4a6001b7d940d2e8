"""A dataset of a `registry.json`, with the tasks that it keeps in git checked out in the cache."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version
from pydantic import BaseModel

from fairtrial.errors import InputError, suggestion
from fairtrial.readers import json_records
from fairtrial.suites.mirrors import sparse_checkout
from fairtrial.text import listed

_SOURCE = re.compile(
    r"(?P<file>.*registry\.json)(?:[#:](?P<name>[^@]+)(?:@(?P<version>.+))?)?", re.I
)


class _Listed(BaseModel):
    name: str
    path: str
    git_url: str | None = None
    git_commit_id: str | None = None


class _Dataset(BaseModel):
    name: str
    version: str
    tasks: list[_Listed]


def dataset_folders(source: Path, cache: Path) -> Iterator[Path]:
    """`source` is the file, followed by #NAME or #NAME@VERSION if it has several datasets."""
    given = _SOURCE.fullmatch(str(source))
    if not given:
        raise InputError(f"{source}: expected registry.json#NAME or registry.json#NAME@VERSION")
    file, name, version = Path(given["file"]), given["name"], given["version"]
    datasets = [record.parse(_Dataset) for record in json_records(file)]
    names = list(dict.fromkeys(each.name for each in datasets))
    if name is None and len(names) != 1:
        raise InputError(f"{file}: name a dataset, as {file}#NAME; it has {listed(names)}")
    if name is not None and name not in names:
        raise InputError(f"{file}: it has no dataset {name!r}{suggestion(name, names)}")
    versions = {each.version: each for each in datasets if name in (None, each.name)}
    if version is not None and version not in versions:
        raise InputError(f"{file}: {name} has no version {version}, only {listed(versions)}")
    tasks = versions[version or max(versions, key=_rank)].tasks
    for url, commit in dict.fromkeys((task.git_url, task.git_commit_id) for task in tasks):
        paths = [task.path for task in tasks if (task.git_url, task.git_commit_id) == (url, commit)]
        root = sparse_checkout(url, commit, paths, cache) if url else file.parent
        for path in paths:
            # Harbor takes a local path from the current directory.
            folder = Path(path) if not url and not (root / path).exists() else root / path
            if url and not folder.resolve().is_relative_to(root.resolve()):
                raise InputError(f"{file}: {path} leads out of its repository")
            yield folder


def _rank(version: str) -> tuple[int, Version | str]:
    try:
        return 1, Version(version)
    except InvalidVersion:
        return 2 * (version == "head"), version
