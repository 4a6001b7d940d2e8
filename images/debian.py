"""A Debian root file system from packages, for machines that reach no image registry."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from fairtrial.errors import InfrastructureError
from fairtrial.images.layers import script
from fairtrial.text import last_line

RELEASE = "bookworm"


def bootstrap(folder: Path) -> Path:
    """Returns a tar file inside `folder`."""
    if os.geteuid() != 0:
        raise InfrastructureError("making a base image from Debian's packages needs root")
    packages = re.findall(r'packages="(.*)"', script("base"))[0].replace(" ", ",")
    root, packed = folder / "root", folder / "root.tar"
    program, env = _debootstrap(folder)
    _run([program, "--variant=minbase", f"--include={packages}", RELEASE, root], folder, env)
    # debootstrap copies these two from the host.
    for name in ("etc/resolv.conf", "etc/hostname"):
        (root / name).write_text("")
    for cache in ("var/cache/apt/archives", "var/lib/apt/lists", "usr/share/locale"):
        shutil.rmtree(root / cache, ignore_errors=True)
        (root / cache).mkdir()
    _run(["tar", "-C", root, "-cf", packed, "."], folder)
    return packed


def _debootstrap(folder: Path) -> tuple[str, dict[str, str]]:
    """The installed program, or a copy unpacked here, which leaves the host as it was."""
    if installed := shutil.which("debootstrap"):
        return installed, {}
    if not shutil.which("apt-get"):
        raise InfrastructureError("debootstrap is not installed")
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}/lists", "-o", "Dir::Cache=."]
    # One source that fails must not hide the others.
    subprocess.run([*apt, "update"], cwd=folder, capture_output=True, check=False)
    _run([*apt, "download", "debootstrap"], folder)
    _run(["dpkg-deb", "-x", next(folder.glob("debootstrap*.deb")), "unpacked"], folder)
    unpacked = folder / "unpacked/usr"
    return f"{unpacked}/sbin/debootstrap", {"DEBOOTSTRAP_DIR": f"{unpacked}/share/debootstrap"}


def _run(argv: list[str | Path], cwd: Path, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(
        argv, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    if done.returncode:
        cause = last_line(done.stdout + done.stderr)
        raise InfrastructureError(f"{Path(argv[0]).name} failed: {cause}")
