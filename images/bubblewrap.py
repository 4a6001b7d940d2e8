"""The view of this machine that local sandboxes and local builds get."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import fairtrial.suites

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Not all of /etc, which holds credentials.
_SETTINGS = ("alternatives", "ld.so.cache", "passwd", "group", "hosts", "nsswitch.conf")
_NETWORK_SETTINGS = ("resolv.conf", "ssl/certs", "pki/tls/certs")
_PYTHONS = tuple(dict.fromkeys((sys.prefix, sys.base_prefix)))

SEARCH_PATH = os.pathsep.join(
    [*(f"{prefix}/bin" for prefix in _PYTHONS), "/usr/local/bin", "/usr/bin", "/bin"]
)


def base_argv(*, network: bool, own_python: bool = False) -> list[str]:
    """With `own_python` the host's packages are hidden, since one may be a later release."""
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--new-session", "--cap-drop", "ALL"]
    argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    argv += ["--share-net"] if network else []
    settings = _SETTINGS + (_NETWORK_SETTINGS if network else ())
    visible = (*_SYSTEM, *_PYTHONS, *(f"/etc/{name}" for name in settings))
    for path in visible:
        argv += ["--ro-bind-try", path, path]
    # The built-in suites' answers are installed beside the interpreter.
    suites = Path(fairtrial.suites.__file__).parent.resolve()
    if any(suites.is_relative_to(path) for path in visible):
        argv += ["--tmpfs", str(suites)]
    for prefix in (*_PYTHONS, "/usr", "/usr/local") if own_python else ():
        for packages in Path(prefix).glob("lib/python3*/*-packages"):
            argv += ["--tmpfs", str(packages)]
    return argv


@cache
def works() -> bool:
    if not shutil.which("bwrap"):
        return False
    trial = [*base_argv(network=False), "--size", "4096", "--tmpfs", "/run", "true"]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


def counts_own_processes() -> bool:
    """Before Linux 5.14, a limit on processes would count all of the user's too."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14)
