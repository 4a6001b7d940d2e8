"""Starting workspaces, made on the host from trusted input and packed for a build or a sandbox."""

import io
import os
import subprocess
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fairtrial.images.layers import assignments, script
from fairtrial.images.ownership import make_temporary_folder, remove_folder
from fairtrial.suites.errors import InfrastructureError, TaskError

STAGING_DIR = "opt/fairtrial/workspace"
_FIRST_MTIME = 946_684_800


def add_checkout(archive: tarfile.TarFile, mirror: Path, commit: str, history: int) -> None:
    variables = {"source": str(mirror), "commit": commit, "history": str(history)}
    with _folder() as root:
        _run(assignments(variables) + script("seal") + "git reset --quiet --hard", root)
        _age(root / "workspace")
        _run("git update-index -q --refresh", root)
        archive.add(root / "workspace", STAGING_DIR, filter=_owned_by_root)


def add_files(archive: tarfile.TarFile, files: Mapping[str, str]) -> None:
    with _new_repository(files, "") as root:
        archive.add(root / "workspace", STAGING_DIR, filter=_owned_by_root)


def packed_workspace(files: Mapping[str, str]) -> bytes:
    """The workspace, with its snapshot at .fairtrial-start, for a sandbox to unpack."""
    buffer = io.BytesIO()
    with (
        _new_repository(files, script("snapshot")) as root,
        tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        archive.add(root / "workspace", ".", filter=_owned_by_root)
        archive.add(root / "start.git", "./.fairtrial-start", filter=_owned_by_root)
    return buffer.getvalue()


@contextmanager
def _new_repository(files: Mapping[str, str], then: str) -> Iterator[Path]:
    with _folder() as root:
        for name, text in files.items():
            path = root / "workspace" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        _age(root / "workspace")
        _run(script("new_repository") + then, root)
        yield root


@contextmanager
def _folder() -> Iterator[Path]:
    root = make_temporary_folder()
    try:
        (root / "workspace").mkdir()
        yield root
    finally:
        remove_folder(root)


def _age(workspace: Path) -> None:
    """Give each file an old time of its own: git then tells a change by time and size alone."""
    moment = _FIRST_MTIME
    for folder, subfolders, names in os.walk(workspace):
        subfolders[:] = sorted(set(subfolders) - {".git"})
        for name in sorted(names):
            moment += 1
            os.utime(f"{folder}/{name}", (moment, moment), follow_symlinks=False)


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", int(entry.mtime)
    return entry


def _run(code: str, root: Path) -> None:
    # None of the user's git settings may shape a workspace.
    env = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["bash", "-e", "-c", f"umask 022; {code}"],
        cwd=root / "workspace",
        env=env | {"FAIRTRIAL_PRIVATE": str(root)},
        capture_output=True,
        check=False,
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()[-300:]
        if done.returncode < 0 or "No space left" in cause:
            raise InfrastructureError(f"making the workspace: {cause or 'interrupted'}")
        raise TaskError("checkout", f"making the workspace failed: {cause}", done.stderr)
