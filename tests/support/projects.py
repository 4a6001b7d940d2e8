"""Small real git repositories with a bug, and suite rows for them."""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FIXED = BUGGY.replace("a - b", "a + b")
OLD_TESTS = "from calc import add, double\n\n\ndef test_double():\n    assert double(2) == 4\n"
NEW_TESTS = OLD_TESTS + "\n\ndef test_add():\n    assert add(2, 3) == 5\n"
FILES = {"calc.py": BUGGY, "tests/test_calc.py": OLD_TESTS, ".gitignore": "build/\n*.log\n"}
FIX = "sed -i 's/a - b/a + b/' calc.py"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -x -q {tests}"


@cache
def base_image():
    from fairtrial.images.docker_layers import BASE
    from fairtrial.images.layers import REPOSITORY

    return f"{REPOSITORY}:{BASE.key}"


def git(folder, *arguments, date="2024-01-01T00:00:00Z"):
    """Fixed names and dates give the same commits, and so the same images, on every run."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}
        env[f"GIT_{role}_DATE"] = date
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, check=True)
    return done.stdout.decode()


def commit(folder, files, message="change", **options):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "-b", "main")
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
    git(folder, "add", "-A", "-f")
    git(folder, "commit", "-q", "--allow-empty", "-m", message, **options)
    return git(folder, "rev-parse", "HEAD").strip()


def diff(files, changes):
    with tempfile.TemporaryDirectory() as folder:
        commit(folder, files)
        commit(folder, changes)
        return git(folder, "diff", "--binary", "-M", "HEAD~", "HEAD")


def make_repository(parent, name="calc", files=FILES):
    """History: a tagged release, the base commit, then the fix on a branch and under a tag."""
    folder = parent / name
    commit(folder, {"README": "first\n"})
    git(folder, "tag", "-a", "v1.0", "-m", "release")
    base = commit(folder, files)
    # Dated before its parent, and in another zone: only ancestry shows that it is later.
    later = {"calc.py": FIXED, "tests/test_calc.py": NEW_TESTS}
    commit(folder, later, "the fix", date="2023-06-01T00:00:00+09:00")
    git(folder, "tag", "v1.1")
    return base


def row(base, name="acme__calc-1", **fields):
    return {
        "instance_id": name,
        "repo": "acme/calc",
        "base_commit": base,
        "problem_statement": "add() gives the wrong answer.",
        "patch": diff(FILES, {"calc.py": FIXED}),
        "test_patch": diff(FILES, {"tests/test_calc.py": NEW_TESTS}),
        "FAIL_TO_PASS": json.dumps(["tests/test_calc.py::test_add"]),
        "PASS_TO_PASS": json.dumps(["tests/test_calc.py::test_double"]),
    } | fields


def write_lines(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def offline_options(folder):
    """Builds on the base image's own Python and pytest, which needs no network."""
    return [
        *("--repo-url", f"{folder}/{{name}}", "--image", base_image(), "--install", "true"),
        *("--test-cmd", "python -m pytest -x -q {tests}", "--sandbox", "docker"),
    ]


def write_agents(folder, commands):
    """Defines an outside agent for each command, and returns the variants' names."""
    tables = (f"[agents.{name}]\ncommand = {json.dumps(text)}\n" for name, text in commands.items())
    (folder / "fairtrial.toml").write_text("".join(tables))
    return ",".join(f"agent:{name}" for name in commands)


def write_task(folder, name="add", **fields):
    task = {
        "task": "add() gives the wrong answer.",
        "files": {"calc.py": BUGGY},
        "solution": {"calc.py": FIXED},
        "check": "grep -q 'a + b' calc.py",
    } | fields
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(task))
    return folder
