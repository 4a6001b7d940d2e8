"""Marks what a process makes, so that a later one can clear up after it was killed."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil

OWNER_LABEL = "fairtrial.owner"
RUN_LABEL = "fairtrial.run"
_PREFIX = "fairtrial-"


def _place() -> str:
    # A process id means something only on one host, in one process namespace.
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}.{namespace.stat().st_ino if namespace.exists() else 0}"


def this_owner() -> str:
    return f"{_place()}_{os.getpid()}"


def is_abandoned(owner: str) -> bool:
    place, _, process = owner.rpartition("_")
    return place == _place() and process.isdigit() and not psutil.pid_exists(int(process))


def make_temporary_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{this_owner()}+")).resolve()


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # A sandbox may have left folders that their owner cannot write to.
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", folder], capture_output=True, check=False)


def remove_abandoned_folders() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*+*"):
        if is_abandoned(folder.name.removeprefix(_PREFIX).rpartition("+")[0]):
            remove_folder(folder)
