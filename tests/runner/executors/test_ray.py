"""Runs on real Ray nodes, all of them on loopback."""

import ctypes
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
import sample_plugin
from mock_model import MockModel, Say
from outcomes import outcomes
from projects import FIX, write_task
from tools import require_program
from waiting import eventually

from fairtrial.errors import InputError
from fairtrial.runner.cluster import ray_node
from fairtrial.runner.cluster.connection import _own_node
from fairtrial.runner.cluster.ray_node import NodeProcess
from fairtrial.runner.store.folder import RunFolder

pytestmark = pytest.mark.isolated

FAIRTRIAL = [sys.executable, "-m", "fairtrial"]
TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a-token-for-this-test"}
TOKENS_A_CALL = 110


def start(folder, *arguments, env=None):
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            [*FAIRTRIAL, "run", *map(str, arguments)],
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=log,
            stderr=log,
        )


def with_model(folder, model):
    write_task(folder / "tasks", "mended", task="Mend it.")
    write_task(folder / "tasks", "left", task="Leave it.")
    return [
        *("--cases", "tasks", "--variants", "baseline", "--sandbox", "local", "--yes"),
        *("--model", "openai/mock", "--base-url", model.url),
    ]


def mend_if_asked(request):
    command = FIX if "Mend it." in str(request.body) else "true"
    return Say("Done.") if request.replies_so_far else Say(calls=[("shell", {"command": command})])


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_losing_and_gaining_nodes_changes_no_outcome(cli, tmp_path):
    held, go_on = [], threading.Event()
    go_on.set()

    def script(request):
        # A rehearsal takes two calls, so it is the third that is held.
        if request.replies_so_far == 1:
            return Say(calls=[("shell", {"command": "true"})])
        if request.replies_so_far and not go_on.is_set():
            held.append(request)
            go_on.wait()
        return mend_if_asked(request)

    with ExitStack() as stack, MockModel(script) as model:
        stack.callback(go_on.set)

        def node(**options):
            return stack.enter_context(closing(NodeProcess(TOKEN, cpus=1, memory=2**31, **options)))

        head = node()
        options = [*with_model(tmp_path, model), "--trials", 6]
        options += ["--plugin", sample_plugin.__file__, "--metrics", "patch-bytes"]
        assert cli("run", *options, "--out", "alone").returncode == 0
        go_on.clear()
        address, _ = head.wait_until_up()
        second, doomed = node(join=address), node(join=address)
        second.wait_until_up(), doomed.wait_until_up()

        run = start(tmp_path, *options, "--ray", address, "--out", "spread", env=TOKEN)
        stack.callback(run.kill)
        # Each node's memory allows two sessions, and all six have paid for two calls.
        eventually(lambda: len(held) >= 6 or run.poll() is not None)
        for process in psutil.Process(doomed.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node(join=address)
        eventually(lambda: len(held) >= 8 or run.poll() is not None)
        go_on.set()
        assert run.wait() == 0, (tmp_path / "log").read_text()

    assert outcomes(tmp_path / "spread") == outcomes(tmp_path / "alone")
    assert {row[3] for row in outcomes(tmp_path / "spread")} == {"pass", "fail"}
    assert all("patch-bytes" in row.metrics for row in RunFolder(tmp_path / "spread").rows)
    # The two lost sessions went on from their replies, so only their calls in flight were wasted.
    assert sum(spend.tokens for spend in RunFolder(tmp_path / "spread").lost) == 2 * TOKENS_A_CALL


def test_another_version_or_token_is_refused_by_name(cli, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/sitecustomize.py").write_text(
        "import fairtrial; fairtrial.__version__ = '0.0.1'"
    )
    with closing(NodeProcess(TOKEN | {"PYTHONPATH": str(tmp_path / "old")}, cpus=1)) as head:
        run = ["run", "--variants", "noop", "--sandbox", "local", "--ray", head.wait_until_up()[0]]
        old = cli(*run, env=TOKEN)
        wrong = cli(*run, env=TOKEN | {"RAY_AUTH_TOKEN": "another"})
    assert (old.returncode, wrong.returncode) == (2, 2), old.stderr + wrong.stderr
    assert re.search(r"the Ray node \S+ \(\w+\): it has fairtrial 0\.0\.1", old.stderr)
    assert "refused this RAY_AUTH_TOKEN" in wrong.stderr


def test_a_node_that_cannot_take_its_jobs_is_lost_and_not_waited_for(cli, tmp_path):
    (tmp_path / "faulty").mkdir()
    (tmp_path / "faulty/sitecustomize.py").write_text(
        "import sys\n"
        "if 'default_worker' in ' '.join(sys.orig_argv):\n"
        "    import fairtrial.runner.worker.jobs as jobs\n"
        "    jobs.PrepareJob.__setstate__ = lambda *_: 1 / 0\n"
    )
    with closing(NodeProcess(TOKEN | {"PYTHONPATH": str(tmp_path / "faulty")}, cpus=1)) as head:
        options = ["--variants", "noop", "--limit", 1, "--trials", 1, "--sandbox", "local"]
        done = cli("run", *options, "--ray", head.wait_until_up()[0], env=TOKEN)
    assert (done.returncode, "was lost" in done.stderr) == (3, True), done.stderr


def test_a_node_ends_whichever_thread_gets_the_signal():
    with closing(NodeProcess(TOKEN, cpus=1)) as node:
        folder, process = Path(node.wait_until_up()[1]), psutil.Process(node.process.pid)
        other = min(each.id for each in process.threads() if each.id != process.pid)
        assert ctypes.CDLL(None).tgkill(process.pid, other, signal.SIGTERM) == 0
        assert node.process.wait(60) == 0
    assert not folder.exists()


def test_closing_a_node_that_is_stuck_ends_all_of_it(monkeypatch, tmp_path):
    monkeypatch.setattr(ray_node, "_END_SECONDS", 0.1)
    with closing(NodeProcess(TOKEN | {"TMPDIR": str(tmp_path)}, cpus=1)) as node:
        link, process = Path(node.wait_until_up()[1]), psutil.Process(node.process.pid)
        family = [process, *process.children(recursive=True)]
        assert "raylet" in [each.name() for each in family]
        process.suspend()
    link.unlink()
    eventually(lambda: not any(map(is_running, family)), 60)


@pytest.mark.parametrize("address", ["ray://head:10001", "head", "head:port"])
def test_a_bad_address_is_explained(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        _own_node(address)


def test_a_local_ray_keeps_to_loopback_and_to_the_cost_limit(tmp_path):
    require_program("strace")
    prices = '[prices."openai/mock"]\ninput = 10000\noutput = 0\n'
    (tmp_path / "fairtrial.toml").write_text(prices)
    # strace can die as the node ends. The run outlives it with -D, and without --seccomp-bpf.
    watch = shlex.split("strace -D -f -qq -e connect,sendto,bind -s0 -o calls")
    with MockModel(mend_if_asked) as model:
        options = [*with_model(tmp_path, model), "--max-cost", "3", "--jobs", "1", "--out", "run"]
        command = [*watch, *FAIRTRIAL, "run", *options, "--ray", "local", "--cache-dir", "cache"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 3, done.stderr
    assert "--max-cost is reached" in done.stderr
    # A call costs a dollar.
    assert model.served in (2, 3)
    assert list((tmp_path / "cache/screens").iterdir())
    addresses = set(
        re.findall(r'inet_(?:addr|pton)\([^")]*"([^"]+)"', (tmp_path / "calls").read_text())
    )
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_a_local_ray_goes_with_its_driver(tmp_path, how):
    temporary, over = tmp_path / "tmp", threading.Event()
    temporary.mkdir()
    with MockModel(lambda request: over.wait() and Say()) as model:
        options = [*with_model(tmp_path, model), "--ray", "local", "--jobs", 1]
        run = start(tmp_path, *options, env={"TMPDIR": str(temporary)})
        try:
            eventually(lambda: model.served or run.poll() is not None)
            family = psutil.Process(run.pid).children(recursive=True)
            raylet = next(each for each in family if each.name() == "raylet")
            link = Path(re.search(r"--temp_dir=(\S+)", " ".join(raylet.cmdline()))[1])
            folder = link.resolve()
            run.send_signal(how)
            if how == signal.SIGINT:
                eventually(lambda: "Interrupt again" in (tmp_path / "log").read_text())
                run.send_signal(how)
            assert run.wait() == (130 if how == signal.SIGINT else -how)
            eventually(lambda: not any(map(is_running, family)), 60)
        finally:
            run.kill()
            over.set()
    assert not (folder.exists() or link.is_symlink())
