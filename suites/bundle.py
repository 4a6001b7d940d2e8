"""A folder of a task's files. It is known by its content, and read only when it is needed."""

import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import core_schema

from fairtrial.errors import InputError, TaskError
from fairtrial.hashing import digest

MAX_BYTES = 2 * 2**30
_LFS_POINTER = b"version https://git-lfs"


class Bundle:
    def __init__(
        self, folder: Path, within: Path | None = None, skip: Callable[[Path], bool] | None = None
    ) -> None:
        """With `within`, links are followed and must stay inside it. Otherwise they are kept."""
        self._folder, self._follow, self._packed = folder.absolute(), bool(within), b""
        self.names: list[str] = []
        size = 0
        for parent, folders, files in os.walk(folder, followlinks=self._follow):
            for path in (Path(parent, name) for name in sorted(folders + files)):
                if path.name in ("__pycache__", ".DS_Store") or (skip and skip(path)):
                    folders[:] = [name for name in folders if name != path.name]
                    continue
                if within and path.is_symlink():
                    _require_inside(path, within)
                size += path.lstat().st_size
                self.names.append(path.relative_to(folder).as_posix())
        if size > MAX_BYTES:
            raise InputError(f"{folder}: its files are over {MAX_BYTES // 2**30} GiB")
        self.names.sort()
        # Of each file that is not empty.
        self.hashes: dict[str, str] = {}
        self.digest = self._digest()

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def archive(self) -> bytes:
        """A tar file, with root as the owner."""
        if self._packed:
            return self._packed
        try:
            if self._digest() != self.digest:
                raise OSError("its files have changed since the run began")
            packed = io.BytesIO()
            with tarfile.open(fileobj=packed, mode="w", dereference=self._follow) as archive:
                for name in self.names:
                    archive.add(self._folder / name, name, recursive=False, filter=_as_root)
        except OSError as error:
            raise TaskError("suite", f"{self._folder}: {error}") from None
        return packed.getvalue()

    def part(self, name: str, target: str) -> bytes:
        """A tar file that puts one of its files or folders at `target`."""
        packed, prefix = io.BytesIO(), "" if name == "." else f"{name}/"
        with (
            tarfile.open(fileobj=io.BytesIO(self.archive())) as whole,
            tarfile.open(fileobj=packed, mode="w") as part,
        ):
            for entry in whole:
                if f"{entry.name}/".startswith(prefix):
                    content = whole.extractfile(entry) if entry.isfile() else None
                    entry.name = f"{target}/{entry.name[len(prefix) :]}".strip("/")
                    entry.pax_headers = {}
                    part.addfile(entry, content)
        return packed.getvalue()

    def read(self, name: str) -> bytes:
        if not self._packed:
            return (self._folder / name).read_bytes()
        with tarfile.open(fileobj=io.BytesIO(self._packed)) as archive:
            file = archive.extractfile(name)
            return file.read() if file else b""

    def _digest(self) -> str:
        entries = []
        for name in self.names:
            path = self._folder / name
            mode = path.stat(follow_symlinks=self._follow).st_mode
            content = str(path.readlink()) if stat.S_ISLNK(mode) else ""
            if stat.S_ISREG(mode):
                with path.open("rb") as file:
                    if file.peek().startswith(_LFS_POINTER):
                        raise InputError(f"{path}: only a Git LFS pointer; run `git lfs pull`")
                    content = hashlib.file_digest(file, "sha256").hexdigest()
                    if file.tell():
                        self.hashes[name] = content
            entries.append([name, stat.S_IFMT(mode), bool(mode & 0o100), content])
        return digest(entries)

    def __getstate__(self) -> dict[str, Any]:
        """A remote worker gets the files themselves."""
        return vars(self) | {"_packed": self.archive()}

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        as_digest = core_schema.plain_serializer_function_ser_schema(lambda each: each.digest)
        return core_schema.is_instance_schema(cls, serialization=as_digest)


def _require_inside(link: Path, root: Path) -> None:
    target = Path(os.path.realpath(link))
    if not (target.is_relative_to(root.resolve()) and target.exists()):
        raise InputError(f"{link}: a link must lead to a file inside the task's folder")
    if any(target == above.resolve() for above in link.parents):
        raise InputError(f"{link}: it leads to a folder that holds it")


def _as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry
