"""Packs an agent's own code: a folder as it is now, or as it was at a git revision."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import with_home
from fairtrial.text import last_line

MAX_SOURCE_BYTES = 256 * 2**20

_LEFT_OUT = {".git", ".fairtrial", ".venv", "node_modules", "__pycache__"}


def packed_source(given: str, base: Path, where: str) -> bytes:
    """A tar archive whose bytes depend only on the files' names, content and modes."""
    folder, revision = base / with_home(Path(given)), ""
    if not folder.is_dir() and "@" in given:
        name, _, revision = given.rpartition("@")
        folder = base / with_home(Path(name))
    if not folder.is_dir():
        raise InputError(f"{where}: {folder}: no such folder")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        if revision:
            _add_revision(archive, folder, revision, where)
        else:
            _add_folder(archive, folder, where)
    return packed.getvalue()


def _add_revision(archive: tarfile.TarFile, folder: Path, revision: str, where: str) -> None:
    done = _git(folder, "archive", "--format=tar", "--end-of-options", revision)
    if done.returncode:
        cause = last_line(done.stderr.decode(errors="replace"))
        raise InputError(f"{where}: {folder} at {revision}: {cause}")
    _check_size(len(done.stdout), where)
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as committed:
        for entry in committed:
            if not entry.isdir():
                content = committed.extractfile(entry) if entry.isfile() else None
                archive.addfile(_plain(entry), content)


def _add_folder(archive: tarfile.TarFile, folder: Path, where: str) -> None:
    """In a git repository, what is ignored stays out: that is where keys and builds lie."""
    listed = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    names = os.fsdecode(listed).split("\0")[:-1] or os.listdir(folder)  # noqa: PTH208

    def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if _LEFT_OUT.intersection(entry.name.split("/")):
            return None
        _check_size(archive.offset + entry.size, where)
        return _plain(entry)

    for name in sorted(set(names)):
        if os.path.lexists(folder / name):
            archive.add(folder / name, name, filter=kept)


def _plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    plain = tarfile.TarInfo(entry.name)
    plain.type, plain.size, plain.linkname = entry.type, entry.size, entry.linkname
    plain.mode = 0o755 if entry.mode & 0o100 else 0o644
    # A wheel is a zip file, which cannot hold a date before 1980.
    plain.mtime = 10**9
    return plain


def _check_size(size: int, where: str) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InputError(f"{where}: over {MAX_SOURCE_BYTES // 2**20} MiB")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True)
