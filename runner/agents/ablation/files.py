"""Reads the files that a variant puts in the sandbox."""

import hashlib
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from fairtrial.errors import InputError

MAX_FILE_BYTES = 8 * 2**20
MAX_FOLDER_BYTES = 64 * 2**20
MAX_FOLDER_FILES = 2000

_LEFT_OUT = (".git", "__pycache__", ".DS_Store")


@dataclass(frozen=True)
class Placement:
    # In the workspace, unless it begins with `/` or `~/`.
    path: str
    data: bytes = b""
    # `append` makes the file if need be, and `extend` adds only to one that is there.
    action: Literal["put", "remove", "append", "extend"] = "put"
    executable: bool = False

    @property
    def digest(self) -> str:
        action = "" if self.action == "put" else f"{self.action} "
        return action + hashlib.sha256(self.data).hexdigest()


def destination(path: str) -> str:
    """Raises ValueError."""
    pure = PurePosixPath(path)
    if {"..", ".git"} & set(pure.parts) or not path.isprintable() or str(pure) in (".", "/", "~"):
        raise ValueError("expected the path of a file or folder, without '..' or '.git'")
    return str(pure)


def shell_path(path: str) -> str:
    """A word for bash, in which only a leading `~/` is expanded."""
    return '"$HOME"/' + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def placements(source: Path, path: str, where: str) -> list[Placement]:
    """A file, or all the files of a folder."""
    found: list[Placement] = []
    size = 0
    try:
        for file in _files_under(source):
            with file.open("rb") as opened:
                data = opened.read(MAX_FILE_BYTES + 1)
            size += len(data)
            if len(data) > MAX_FILE_BYTES:
                limit = f"over {MAX_FILE_BYTES // 2**20} MiB; use `install` for it"
                raise InputError(f"{where}: {file}: {limit}")
            if size > MAX_FOLDER_BYTES or len(found) == MAX_FOLDER_FILES:
                limit = f"{MAX_FOLDER_FILES} files and {MAX_FOLDER_BYTES // 2**20} MiB"
                raise InputError(f"{where}: {source}: a folder holds at most {limit}")
            inside = str(PurePosixPath(path, file.relative_to(source)))
            found.append(Placement(inside, data, executable=bool(file.stat().st_mode & 0o100)))
    except OSError as error:
        raise InputError(f"{where}: {error.filename}: {error.strerror}") from None
    if not found:
        raise InputError(f"{where}: {source}: the folder is empty")
    return found


def _files_under(source: Path) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    # Links are followed, since skills are often linked in. The limits end a loop of them.
    for folder, folders, names in os.walk(source, followlinks=True):
        folders[:] = sorted(set(folders).difference(_LEFT_OUT))
        paths = (Path(folder, name) for name in sorted(names) if name not in _LEFT_OUT)
        yield from filter(Path.is_file, paths)
