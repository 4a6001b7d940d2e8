"""What every backend's sandboxes must do, as pytest tests.

Subclass `Conformance` in a test module, and give it a `backend` fixture.
"""

import hashlib
import random
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import closing

import pytest

from fairtrial.images.environment import WORKDIR
from fairtrial.runner.sandbox.protocol import Backend, Sandbox, SandboxSpec, Stream
from fairtrial.threads import in_background


def receive(stream: Stream, size: int) -> bytes:
    data = b""
    while len(data) < size and (chunk := stream.receive(30)):
        data += chunk
    return data


class Conformance:
    @pytest.fixture
    def image(self, backend: Backend) -> str:
        return backend.images.base().ref

    @pytest.fixture
    def sandbox(self, backend: Backend, image: str) -> Iterator[Sandbox]:
        spec = SandboxSpec(image, WORKDIR, 512 * 2**20, 1, lifetime=300, env=(("GIVEN", "yes"),))
        with closing(backend.open(spec)) as sandbox:
            sandbox.exec(f"mkdir -p {sandbox.workdir}")
            yield sandbox

    def test_commands_give_their_status_and_both_outputs(self, sandbox: Sandbox) -> None:
        done = sandbox.exec("echo out; echo err >&2; printf end; exit 7")
        assert (done.status, done.output) == (7, b"out\nerr\nend")
        assert not (done.truncated or done.timed_out)
        assert sandbox.exec("if then").status == 2
        assert sandbox.exec("no-such-program").status == 127
        assert sandbox.exec("echo a\0b").status == 126

    def test_a_files_size_has_a_limit_that_no_command_can_raise(
        self, backend: Backend, sandbox: Sandbox
    ) -> None:
        assert sandbox.exec("truncate -s 4G sparse && rm sparse").status == 0
        assert sandbox.exec("truncate -s 5G sparse").status != 0
        if backend.capabilities.isolated:
            assert sandbox.exec("ulimit -f unlimited").status != 0

    @pytest.mark.parametrize("before", ["", "seq 1000", "sleep 0.4"])
    def test_opening_an_output_by_name_loses_nothing(self, sandbox: Sandbox, before: str) -> None:
        named = (
            "echo 1; echo 2 >/dev/stderr; echo 3 | tee /dev/stderr >/dev/null; echo 4 >/dev/fd/1"
        )
        expected = sandbox.exec(before).output + b"1\n2\n3\n4\n"
        assert sandbox.exec(f"{before}\n{named}").output == expected

    def test_data_comes_without_warnings_and_a_failure_with_its_cause(
        self, sandbox: Sandbox
    ) -> None:
        assert sandbox.query("echo warning >&2; printf data").output == b"data"
        failed = sandbox.query("echo cause >&2; printf half; exit 3")
        assert (failed.status, failed.output) == (3, b"cause\n")

    def test_a_command_that_closes_its_outputs_is_still_awaited_and_timed(
        self, sandbox: Sandbox
    ) -> None:
        assert sandbox.exec("exec >&- 2>&-; sleep 0.4; exit 4").status == 4
        assert sandbox.exec("exec >&- 2>&-; sleep 60", timeout=1).timed_out

    def test_a_trickle_does_not_put_the_timeout_off(self, sandbox: Sandbox) -> None:
        trickle = "for n in {1..40}; do printf '\\0'; sleep 0.2; done"
        assert sandbox.exec(trickle, timeout=1).timed_out

    def test_a_command_runs_as_in_a_plain_shell(self, sandbox: Sandbox) -> None:
        done = sandbox.exec("declare -F; echo ${FUNCNAME-none}; no-such-program")
        assert done.text.startswith("none\nbash: ")

    def test_output_that_trickles_arrives_whole(self, sandbox: Sandbox) -> None:
        done = sandbox.exec("for n in {1..40}; do printf '%s\\0' $n; sleep 0.01; done; sleep 0.3")
        assert done.output == b"".join(b"%d\0" % n for n in range(1, 41))

    def test_each_command_starts_afresh_in_the_workspace(self, sandbox: Sandbox) -> None:
        sandbox.exec("cd /; export LEFT=over; set -e; umask 777; exec >/dev/null; echo x >/tmp/x")
        done = sandbox.exec('echo "$PWD|$LEFT|$GIVEN|$ONCE"', env={"ONCE": "a 'b' $c"})
        assert done.text == f"{sandbox.workdir}||yes|a 'b' $c\n"
        assert sandbox.exec("cat").output == b""

    def test_any_bytes_pass_through_unchanged(self, sandbox: Sandbox) -> None:
        generator = random.Random(1)
        samples = [generator.randbytes(size) for size in (0, 1, 255, 32767, 32768, 32769, 200_000)]
        samples += [
            b"x" * size + end for size in (1022, 1023, 1024) for end in (b"", b"\0", b"\0x")
        ]
        samples += [b"\0", b"a\0\0b\0", b"\0" * 63, b"\0" * 64, b"\0" * 65, b"x" * 32767 + b"\0"]
        samples += [b"a\r\nb\r\n", b"\n\n", b"\\ \x01\x7f\xe2 ", "é".encode() * 20_000]
        for data in samples:
            assert sandbox.exec("cat", stdin=data).output == data
        sandbox.write("a dir/é $(x).bin", samples[6])
        assert sandbox.read("a dir/é $(x).bin") == samples[6]

    def test_a_large_file_arrives_whole(self, sandbox: Sandbox) -> None:
        data = random.Random(2).randbytes(48 * 2**20)
        sandbox.write("big", data)
        assert sandbox.exec("sha256sum big").text.split()[0] == hashlib.sha256(data).hexdigest()

    def test_file_errors_are_raised(self, sandbox: Sandbox) -> None:
        sandbox.write("file", b"12345")
        for attempt in (
            lambda: sandbox.read("missing"),
            lambda: sandbox.read("."),
            lambda: sandbox.read("file", limit=4),
            lambda: sandbox.write("file/below", b""),
        ):
            with pytest.raises(OSError, match="cannot"):
                attempt()

    def test_long_output_keeps_its_ends_and_says_so(self, sandbox: Sandbox) -> None:
        done = sandbox.exec("echo first; yes | head -c 3000000; echo last", max_output=1000)
        assert done.truncated
        assert done.output.startswith(b"first\n")
        assert done.output.endswith(b"last\n")
        assert b"2999011 bytes left out" in done.output
        assert not sandbox.exec("printf 1234", max_output=4).truncated

    def test_a_timeout_kills_the_whole_process_group(self, sandbox: Sandbox) -> None:
        stubborn = "trap '' TERM; echo begun; (while :; do echo >>beat; sleep 0.05; done) & wait"
        done = sandbox.exec(stubborn, timeout=1)
        assert (done.timed_out, done.output) == (True, b"begun\n")
        assert sandbox.exec("rm beat; sleep 0.3; [ ! -e beat ]").status == 0

    def test_background_work_neither_blocks_nor_leaks_into_later_output(
        self, sandbox: Sandbox
    ) -> None:
        sandbox.exec("(while :; do echo noise; echo >>beat; sleep 0.02; done) &")
        assert sandbox.exec("sleep 0.2; echo mine; [ -e beat ]").output == b"mine\n"
        sandbox.kill_all()
        assert sandbox.exec("rm beat; sleep 0.3; [ ! -e beat ]").status == 0

    def test_a_stream_runs_beside_commands(self, sandbox: Sandbox) -> None:
        data = random.Random(3).randbytes(30_000)
        with closing(sandbox.stream("echo $PWD >where; cat")) as stream:
            stream.send(data)
            assert receive(stream, len(data)) == data
            assert sandbox.read("where") == f"{sandbox.workdir}\n".encode()
            with pytest.raises(TimeoutError):
                stream.receive(0.05)
            sandbox.kill_all()
            assert stream.receive(30) == b""

    def test_files_outlive_an_attack_on_the_shell(self, backend: Backend, sandbox: Sandbox) -> None:
        sandbox.write("work", b"kept")
        attacks = ["kill -9 $$", "kill $$"] + [
            "kill -9 -1",
            "echo exit >/proc/$$/fd/0",
        ] * backend.capabilities.isolated
        for attack in attacks:
            sandbox.exec(attack, timeout=5)
            sandbox.exec("true")
            assert sandbox.read("work") == b"kept"

    def test_a_new_shell_gives_nothing_of_the_old_ones_output(self, sandbox: Sandbox) -> None:
        sandbox.write("work", b"x" * 2000)
        sandbox.exec("echo stale; sleep 0.4; kill -9 $$", timeout=5)
        assert {sandbox.read("work") for _ in range(5)} == {b"x" * 2000}

    def test_a_stream_can_be_closed_while_nothing_takes_what_it_sends(
        self, sandbox: Sandbox
    ) -> None:
        stream = sandbox.stream("sleep 600")
        sending = in_background(lambda: stream.send(b"x" * 2**26))
        assert not wait([sending], 0.3).done
        in_background(stream.close).result(60)
        assert isinstance(sending.exception(60), OSError)

    def test_the_hosts_environment_stays_outside(
        self, backend: Backend, image: str, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-sandbox")
        with closing(backend.open(SandboxSpec(image, WORKDIR, 2**28, 1, 60))) as sandbox:
            listing = sandbox.exec("env").text
        assert "FAIRTRIAL_SCRATCH=" in listing
        assert "not-for-the-sandbox" not in listing

    def test_loopback_works_by_name(self, sandbox: Sandbox) -> None:
        code = "import socket as s; l = s.create_server(('localhost', 0)); "
        code += "s.create_connection(l.getsockname()); print('connected')"
        assert sandbox.exec(f'python3 -c "{code}"').text == "connected\n"
