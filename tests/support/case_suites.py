"""Small case suites for tests, and the `cases` command run in this process."""

import json
import shlex
from pathlib import Path

import pytest
from git import Actor, Repo
from made_runs import write_run
from typer.testing import CliRunner

from fairtrial.runner.authoring.suite import Suite, create_suite
from fairtrial.runner.cli.app import build_app
from fairtrial.runner.store.rows import Artifacts, Row

# Joined here so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "Q7X2M4P9R5T8W3Z6"


@pytest.fixture
def evals(tmp_path, monkeypatch):
    """An empty suite in ./evals, whose world is the workspace's files."""
    monkeypatch.chdir(tmp_path)
    return create_suite(Path("evals")).path


def add_case(evals, name="eggs", folder="general", without=(), **fields):
    case = json.loads((evals / "templates/case.json").read_text()) | fields
    file = evals / "cases" / folder / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({key: value for key, value in case.items() if key not in without}))
    return file


def add_judge(evals, name="rude"):
    file = evals / "checks/judge" / f"{name}.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text((evals / "templates/judge.md").read_text())
    return file


def session_run(evals, replies, name="run", **fields):
    """A stored run of the case `eggs`. `replies` has each variant's closing messages."""
    start, end = (json.dumps({"list.txt": text}) for text in ("milk\n", "milk\neggs\n"))
    opening = {"kind": "task", "text": Suite(evals).case("eggs").trigger}
    world = {"kind": "world", "start": start, "end": end}
    rows, artifacts = [], {}
    for variant, texts in replies.items():
        for trial, text in enumerate(texts, 1):
            key = {"task": "eggs", "variant": variant, "trial": trial}
            rows.append(row := Row(**key, outcome="pass", stop="finished", **fields))
            artifacts[row.key] = Artifacts(trace=(opening, world, {"kind": "end", "text": text}))
    write_run(Path(name), rows, artifacts)
    return Path(name)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def cases(arguments):
    """The command's status and standard output. An InputError is raised as it is."""
    done = CliRunner().invoke(
        build_app(("cases",)), ["cases", *shlex.split(arguments)], catch_exceptions=False
    )
    return done.exit_code, done.stdout


def states(evals):
    from fairtrial.runner.authoring.gates import gates

    return {name: gate.state for name, gate in gates(Suite(evals)).items()}


def commit(folder, files, message="Change", day="2025-06-01"):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    repository, when = Repo.init(folder), f"{day}T12:00:00 +0000"
    repository.git.add("--all")
    author = Actor("Test", "test@example.com")
    made = repository.index.commit(
        message, author=author, committer=author, author_date=when, commit_date=when
    )
    repository.close()
    return made.hexsha
