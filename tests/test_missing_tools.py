"""The tests pass on a machine that has neither bubblewrap nor Chromium, and say what they left."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ABSENT = ("bwrap", "chromium", "chromium-browser")


def test_what_is_skipped_is_named_last_with_how_to_get_it(tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for folder in map(Path, os.environ["PATH"].split(os.pathsep)):
        for program in folder.glob("*"):
            if program.name not in ABSENT and not (link := programs / program.name).is_symlink():
                link.symlink_to(program)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    # These are the tests that adapt to a missing tool, apart from the slow ones that need Docker.
    chosen = ["tests/runner/workspace", "tests/runner/report/test_page.py", "-m", "not docker"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen],
        cwd=ROOT,
        env=env | {"PATH": str(programs), "CI": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    last_lines = "\n".join(done.stdout.splitlines()[-3:])
    assert "skipped: needs bubblewrap: apt-get install bubblewrap" in last_lines
    assert "skipped: needs chromium: apt-get install chromium" in last_lines
