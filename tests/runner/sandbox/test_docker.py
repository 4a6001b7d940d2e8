import secrets
from contextlib import closing

import pytest
from asking import open_backend
from projects import base_image

from fairtrial.errors import InfrastructureError
from fairtrial.images.ownership import RUN_LABEL
from fairtrial.runner.sandbox import shell
from fairtrial.runner.sandbox.conformance import Conformance
from fairtrial.runner.sandbox.protocol import SandboxSpec

pytestmark = pytest.mark.docker


@pytest.fixture
def run_id():
    return secrets.token_hex(6)


@pytest.fixture
def backend(run_id):
    backend = open_backend("docker", run_id)
    yield backend
    backend.reap()


@pytest.fixture
def image():
    return base_image()


class TestDocker(Conformance):
    def test_there_is_no_network_and_few_capabilities(self, sandbox):
        interfaces = sandbox.exec("tail -n +3 /proc/net/dev | cut -d: -f1").text.split()
        assert interfaces == ["lo"]
        assert "00000000000000eb" in sandbox.exec("grep CapEff /proc/self/status").text

    def test_orphans_are_reaped(self, sandbox):
        sandbox.exec("(sleep 0.05 &) ; sleep 0.3")
        assert "Z" not in sandbox.exec("ps -eo stat").text

    def test_running_out_of_memory_ends_only_the_command(self, sandbox):
        assert sandbox.exec("python3 -c 'b\"x\" * 2**30'").status == 137
        assert sandbox.exec("echo alive").output == b"alive\n"

    def test_endless_output_ends(self, sandbox):
        assert sandbox.exec("yes", timeout=60).truncated
        assert sandbox.exec("echo alive").output == b"alive\n"

    def test_a_fork_bomb_leaves_the_files(self, sandbox, monkeypatch):
        monkeypatch.setattr(shell, "GRACE_SECONDS", 3)
        sandbox.write("work", b"kept")
        bomb = "import os, time\nwhile True:\n try: os.fork() or time.sleep(60)\n except OSError: 0"
        sandbox.exec(f"python3 -S -c '{bomb}' &\nsleep 2", timeout=3)
        sandbox.kill_all()
        assert sandbox.read("work") == b"kept"

    def test_a_container_ended_from_outside_is_an_outage(self, backend, image):
        for end in (backend.api.kill, lambda name: backend.api.remove_container(name, force=True)):
            with closing(backend.open(SandboxSpec(image, "/", 2**28, 1, 60))) as sandbox:
                end(sandbox.container)
                with pytest.raises(InfrastructureError):
                    sandbox.exec("true")


@pytest.mark.parametrize("info", [{"MemoryLimit": False}, {"Rootless": True, "CgroupVersion": "1"}])
def test_where_the_engine_cannot_limit_memory_the_shell_does(backend, image, info):
    backend._info |= info
    with closing(backend.open(SandboxSpec(image, "/", 2**28, 1, 60))) as sandbox:
        assert "MemoryError" in sandbox.exec("python3 -c 'b\"x\" * 2**30'").text


def test_a_sandbox_ends_by_its_own_deadline(backend, image):
    sandbox = backend.open(SandboxSpec(image, "/", 2**28, 1, lifetime=5))
    assert backend.api.wait(sandbox.container, timeout=60)["StatusCode"] == shell.HUNG_UP


def test_reaping_takes_only_this_runs_containers(backend, image, run_id):
    other = open_backend("docker", secrets.token_hex(6))
    spec = SandboxSpec(image, "/", 2**28, 1, 60)
    backend.open(spec)
    theirs = other.open(spec)
    backend.reap()
    assert not backend.api.containers(all=True, filters={"label": f"{RUN_LABEL}={run_id}"})
    assert theirs.exec("true").status == 0
    other.reap()
