import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from functools import cache

import pytest
from asking import most_isolated_local, open_backend
from tools import lacks

from fairtrial.errors import InfrastructureError
from fairtrial.images import bubblewrap, engine, workspaces
from fairtrial.images.environment import WORKDIR
from fairtrial.images.layers import assignments, script
from fairtrial.runner.config.options import SandboxOptions
from fairtrial.runner.sandbox.protocol import SandboxSpec


@cache
def docker_problem():
    from fairtrial.images.docker_layers import DockerLayers

    try:
        engine.connect()
        DockerLayers(SandboxOptions().cache, os.environ.get("FAIRTRIAL_TEST_NETWORK")).base()
    except InfrastructureError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and (problem := docker_problem()):
        lacks("Docker", f"install and start Docker or Podman ({problem})")
    if item.get_closest_marker("isolated") and not bubblewrap.works():
        lacks("bubblewrap", "apt-get install bubblewrap, and allow user namespaces")


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", ())
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, tests in reasons.most_common():
        terminalreporter.write_line(f"{tests} skipped: {reason}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Screens and mirrors start afresh. Images stay in the engine, keyed by their content."""
    docker_cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRTRIAL_CACHE_DIR", str(docker_cache))
        yield docker_cache


@pytest.fixture(autouse=True)
def no_local_judge(monkeypatch):
    """Where the extra is installed, it would answer every judge that has no model."""
    monkeypatch.setattr("fairtrial.runner.verifiers.local_judge.is_installed", lambda: False)


@pytest.fixture
def cli(tmp_path):
    """Runs the real program in the test's folder, and returns the finished process."""

    def run(*arguments, env=None, cwd=tmp_path, timeout=600):
        return subprocess.run(
            [sys.executable, "-m", "fairtrial", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    return run


@pytest.fixture
def sandbox_with():
    """Opens a local sandbox whose workspace holds these files."""
    backend = open_backend(most_isolated_local())

    def open_sandbox(files):
        sandbox = backend.open(SandboxSpec("", WORKDIR, memory=2**32, cpus=1, lifetime=600))
        unpack = assignments({"workdir": ""}) + script("unpack")
        assert sandbox.exec(unpack, stdin=workspaces.packed_workspace(files)).status == 0
        return sandbox

    with ExitStack() as stack:
        stack.callback(backend.reap)
        yield open_sandbox
