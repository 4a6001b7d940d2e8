"""A commit's dependency files, by which commits share one install."""

import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile

from fairtrial.images.layers import add_file


def files_at(mirror: Path, commit: str, patterns: Sequence[str]) -> dict[str, str]:
    """The blob of each file whose path ends in a match for one of the patterns."""
    from git import Git

    found = {}
    for entry in Git(mirror).ls_tree("-r", "-z", commit).split("\0")[:-1]:
        details, path = entry.split("\t", 1)
        mode, _, blob = details.split()
        if mode.startswith("100") and any(map(PurePosixPath(path).match, patterns)):
            found[path] = blob
    return found


@contextmanager
def archive(mirror: Path, files: Mapping[str, str]) -> Iterator[Path]:
    from git import Repo

    with NamedTemporaryFile() as packed, Repo(mirror) as repository:
        with tarfile.open(packed.name, "w") as tar:
            for path, blob in files.items():
                add_file(tar, path, repository.git.get_object_data(blob)[3])
        yield Path(packed.name)
