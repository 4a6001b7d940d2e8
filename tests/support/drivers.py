"""A driver as a process of its own, which a test can signal."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def started(folder, argv, env=None):
    (folder / "tmp").mkdir(exist_ok=True)
    with subprocess.Popen(
        [sys.executable, "-m", "fairtrial", *argv],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "tmp")} | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it never happened")


def stored(folder):
    path = folder / "run/rows.jsonl"
    return path.read_text().split("\n")[:-1] if path.exists() else []
