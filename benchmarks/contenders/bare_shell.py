"""Usage: bare_shell.py COUNT WORKERS   The floor with no container: the commands and the tests."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workload import BUGGY, COMMANDS, WRITE_AND_RUN_TESTS

SCRIPT = "\n".join([*COMMANDS, WRITE_AND_RUN_TESTS])


def session(_):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calc.py").write_text(BUGGY)
        done = subprocess.run(["bash", "-c", SCRIPT], cwd=folder, capture_output=True)
    return b"2 passed" in done.stdout


with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    print(sum(pool.map(session, range(int(sys.argv[1])))))
