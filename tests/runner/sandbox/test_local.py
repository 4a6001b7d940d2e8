import socket
from contextlib import closing
from pathlib import Path

import pytest
from conformance import Conformance

import fairtrial.suites
from fairtrial.images import bubblewrap
from fairtrial.runner.sandbox.local import LocalBackend


class TestPlainFolder(Conformance):
    isolated = False

    @pytest.fixture
    def backend(self):
        backend = LocalBackend(isolated=self.isolated)
        yield backend
        backend.reap()

    @pytest.fixture
    def image(self):
        return ""


@pytest.mark.isolated
class TestBubblewrap(TestPlainFolder):
    isolated = True

    def test_the_hosts_files_and_sockets_are_out_of_reach(self, sandbox, tmp_path):
        (tmp_path / "secret").write_text("x")
        answers = Path(fairtrial.suites.__file__).resolve().with_name("builtin")
        assert sandbox.exec(f"ls {tmp_path}/secret || ls {answers}").status
        with closing(socket.create_server(("127.0.0.1", 0))) as server:
            assert sandbox.exec(f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}").status

    @pytest.mark.skipif(not bubblewrap.counts_own_processes(), reason="the kernel is too old")
    def test_processes_are_limited(self, sandbox):
        assert sandbox.exec("ulimit -u 9999 2>&- || ulimit -u").text == "2048\n"
