"""Starting workspaces, made on the host from trusted input and packed for a build or a sandbox."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images.layers import assignments, script
from fairtrial.images.ownership import make_temporary_folder, remove_folder
from fairtrial.suites.submodules import Submodule

_FIRST_MTIME = 946_684_800
# The variable keeps macOS's tar from adding files of its own.
_PACK = "COPYFILE_DISABLE=1 tar -cf ../workspace.tar .\n"
# It gets its files and no history.
_CHECK_OUT_SUBMODULE = """
export GIT_DIR=$source GIT_INDEX_FILE=$FAIRTRIAL_PRIVATE/index GIT_WORK_TREE=$PWD/$path
git read-tree "$commit" && git checkout-index --all
"""


@contextmanager
def checkout_archive(
    mirror: Path, commit: str, history: int, submodules: Iterable[Submodule] = ()
) -> Iterator[Path]:
    variables = {"source": str(mirror), "commit": commit, "history": str(history)}
    with _folder() as root:
        check_out = "git -c checkout.workers=0 reset --quiet --hard"
        _run(assignments(variables) + script("seal") + check_out, root)
        for each in submodules:
            variables = {"source": str(each.mirror), "commit": each.commit, "path": each.path}
            _run(assignments(variables) + _CHECK_OUT_SUBMODULE, root)
        _age(root / "workspace")
        _run(f"git update-index -q --refresh\n{_PACK}", root)
        yield root / "workspace.tar"


@contextmanager
def files_archive(files: Mapping[str, str], before_packing: str = "") -> Iterator[Path]:
    with _folder() as root:
        for name, text in files.items():
            path = root / "workspace" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        _age(root / "workspace")
        _run("chmod -R go+rX .\n" + script("new_repository") + before_packing + _PACK, root)
        yield root / "workspace.tar"


def packed_workspace(files: Mapping[str, str]) -> bytes:
    """The workspace, with its snapshot at .fairtrial-start, for a sandbox to unpack."""
    with files_archive(files, script("snapshot") + 'mv "$start" .fairtrial-start\n') as archive:
        return archive.read_bytes()


@contextmanager
def _folder() -> Iterator[Path]:
    root = make_temporary_folder()
    try:
        (root / "workspace").mkdir()
        (root / "workspace").chmod(0o755)
        yield root
    finally:
        remove_folder(root)


def _age(workspace: Path) -> None:
    """Gives each file a distinct old time, so that git can detect changes without reading it."""
    moment = _FIRST_MTIME
    for folder, subfolders, names in os.walk(workspace):
        subfolders[:] = sorted(set(subfolders) - {".git"})
        for name in sorted(names):
            moment += 1
            os.utime(f"{folder}/{name}", (moment, moment), follow_symlinks=False)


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
