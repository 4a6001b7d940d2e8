"""A separate package extends fairtrial at every seam, with no change to fairtrial."""

import subprocess
import sys
from pathlib import Path

import pytest

import fairtrial

pytestmark = pytest.mark.isolated
PACKAGE = Path(__file__).parents[2] / "support" / "sample_package"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", target, PACKAGE], check=True
    )
    return {"PYTHONPATH": str(target)}


@pytest.mark.parametrize("where", [(), ("--ray", "local")], ids=["in-process", "ray"])
def test_its_format_backend_agent_and_verifier_run_together(cli, tmp_path, installed, where):
    (tmp_path / "suite.words").write_text("hi\nhi there\nbye\n")
    (tmp_path / "fairtrial.toml").write_text('[greeting]\nword = "hi"\n')
    options = ("--suite", "suite.words", "--sandbox", "greeting", "--variants", "greeter")
    done = cli("run", *options, "--trials", 1, "--out", "run", *where, env=installed)
    assert done.returncode == 0, done.stderr
    expected = [("line-0", "pass", 1), ("line-1", "fail", 0.5), ("line-2", "fail", 0)]
    results = fairtrial.load(tmp_path / "run")
    assert sorted((row.task, row.outcome, row.score) for row in results.rows) == expected
    assert results.runs[0][0].manifest.sandbox == {"backend": "greeting"}
    printed = [e["text"] for e in results.artifacts(results.rows[0]).trace if e["kind"] == "output"]
    assert printed == [f"{2**20}\n"]

    if not where:
        assert cli("run", "--out", "run", "--regrade", env=installed).returncode == 0
        rows = fairtrial.load(tmp_path / "run").rows
        assert sorted((row.task, row.outcome, row.score) for row in rows) == expected


def test_a_slip_in_its_table_is_named(cli, tmp_path, installed):
    (tmp_path / "fairtrial.toml").write_text('[greeting]\nwrod = "hi"\n')
    done = cli("plan", env=installed)
    assert done.returncode == 2
    assert "[greeting]: wrod: unknown key (did you mean 'word'?)" in done.stderr
