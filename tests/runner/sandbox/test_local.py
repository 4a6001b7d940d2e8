import fcntl
import os
import socket
from concurrent.futures import wait
from contextlib import closing
from pathlib import Path

import pytest
from asking import open_backend

import fairtrial.suites
from fairtrial.images import bubblewrap
from fairtrial.runner.sandbox.conformance import Conformance
from fairtrial.runner.sandbox.local import PipeStream
from fairtrial.threads import in_background


class TestPlainFolder(Conformance):
    name = "folder"

    @pytest.fixture
    def backend(self):
        backend = open_backend(self.name)
        yield backend
        backend.reap()

    @pytest.fixture
    def image(self):
        return ""


@pytest.mark.isolated
class TestBubblewrap(TestPlainFolder):
    name = "local"

    def test_the_hosts_files_and_sockets_are_out_of_reach(self, sandbox, tmp_path):
        (tmp_path / "secret").write_text("x")
        answers = Path(fairtrial.suites.__file__).resolve().with_name("builtin")
        assert sandbox.exec(f"ls {tmp_path}/secret || ls {answers}").status
        with closing(socket.create_server(("127.0.0.1", 0))) as server:
            assert sandbox.exec(f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}").status

    @pytest.mark.skipif(not bubblewrap.counts_own_processes(), reason="the kernel is too old")
    def test_processes_are_limited(self, sandbox):
        assert sandbox.exec("ulimit -u 9999 2>&- || ulimit -u").text == "2048\n"


def test_a_wait_ends_though_the_closed_pipes_number_is_used_again():
    (incoming, theirs), (unread, outgoing), (quiet, held) = os.pipe(), os.pipe(), os.pipe()
    stream = PipeStream(incoming, outgoing)
    receiving = in_background(stream.receive)
    assert not wait([receiving], 0.1).done
    stream.close()
    reused = fcntl.fcntl(quiet, fcntl.F_DUPFD_CLOEXEC, incoming)
    assert receiving.result(60) == b""
    for descriptor in (theirs, unread, quiet, held, reused):
        os.close(descriptor)
