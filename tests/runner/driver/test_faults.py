"""Whatever goes wrong, no row is lost, doubled or scored as a failure, and nothing is left."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pytest
from asking import most_isolated_local, open_backend
from drivers import started, stored, wait_for
from mock_model import MockModel, Say
from projects import FIX, base_image, write_agents, write_task

import fairtrial
from fairtrial.errors import InfrastructureError
from fairtrial.images import engine
from fairtrial.images.ownership import OWNER_LABEL
from fairtrial.runner.report.page import write_run_page
from fairtrial.runner.sandbox import disk_watch
from fairtrial.runner.sandbox.protocol import SandboxSpec, SandboxWrecked
from fairtrial.runner.verifiers.hidden_tests import verifier

SLOW_FIX = f"sleep 0.3; {FIX}; echo '#' $(head -c 9 /dev/urandom | base64) >>calc.py"


def arguments(folder, sandbox, command=SLOW_FIX, trials=6):
    write_task(folder / "tasks")
    variants = write_agents(folder, {"a": command})
    options = ["--variants", variants, "--trials", str(trials), "--sandbox", sandbox, "--jobs", "2"]
    return ["run", "--cases", "tasks", "--out", "run", *options]


def containers_of(process):
    listed = engine.connect().containers(all=True, filters={"label": OWNER_LABEL})
    return [each for each in listed if each["Labels"][OWNER_LABEL].endswith(f"_{process.pid}")]


def running_the_agent(process):
    for container in containers_of(process):
        with suppress(OSError):
            # A container that is ending lists None.
            if "sleep" in str((engine.connect().top(container["Id"])["Processes"] or [])[1:]):
                return container["Id"]
    return None


def assert_all_passed_once(folder, trials=6):
    rows = [json.loads(line) for line in stored(folder)]
    assert sorted((each["trial"], each["outcome"]) for each in rows) == [
        (trial, "pass") for trial in range(1, trials + 1)
    ]


@pytest.mark.parametrize(
    "sandbox",
    [
        pytest.param("docker", marks=pytest.mark.docker),
        pytest.param("local", marks=pytest.mark.isolated),
    ],
)
def test_a_driver_killed_at_random_resumes_and_clears_up(tmp_path, sandbox):
    argv, generator, killed = arguments(tmp_path, sandbox, trials=8), random.Random(7), []
    for rows in (0, 1, 3):
        with started(tmp_path, argv) as process:
            wait_for(
                lambda rows=rows: (tmp_path / "run").exists() and len(stored(tmp_path)) >= rows
            )
            time.sleep(generator.random() / 4)
        killed.append(process)
    with (tmp_path / "run/rows.jsonl").open("a") as journal:
        journal.write('{"task": "add", "variant": "agent:a", "tri')
    assert len(fairtrial.load(tmp_path / "run")) == len(stored(tmp_path))

    with started(tmp_path, argv) as process:
        assert process.wait() == 0, process.stderr.read()
    assert_all_passed_once(tmp_path, 8)
    assert list((tmp_path / "tmp").iterdir()) == []
    if sandbox == "docker":
        assert [each for gone in (*killed, process) for each in containers_of(gone)] == []


@pytest.mark.docker
def test_ctrl_c_clears_up_and_a_second_driver_is_refused(cli, tmp_path):
    argv = arguments(tmp_path, "docker", "sleep 600")
    with started(tmp_path, argv) as process:
        wait_for(lambda: running_the_agent(process))
        second = cli(*argv)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert (second.returncode, "another fairtrial is writing" in second.stderr) == (2, True)
    assert (containers_of(process), stored(tmp_path)) == ([], [])


@pytest.mark.docker
def test_a_container_removed_under_a_session_is_run_again(tmp_path):
    with started(tmp_path, arguments(tmp_path, "docker", f"sleep 5; {FIX}", trials=2)) as process:
        engine.connect().remove_container(wait_for(lambda: running_the_agent(process)), force=True)
        assert process.wait() == 0
    assert_all_passed_once(tmp_path, 2)


class EngineProxy:
    def __init__(self, path):
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(64)
        self.answering, self.sockets = True, []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client, upstream = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
                upstream.connect(engine.endpoint(engine.connect()).removeprefix("unix://"))
                self.sockets += [client, upstream]
                for pair in (client, upstream), (upstream, client):
                    threading.Thread(target=self.forward, args=pair, daemon=True).start()

    def forward(self, source, target):
        with suppress(OSError):
            while (data := source.recv(2**16)) and self.answering:
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        for each in (self.listener, *self.sockets):
            each.close()


@pytest.mark.docker
def test_an_engine_that_stops_answering_is_waited_for(tmp_path, tmp_path_factory):
    argv, path = arguments(tmp_path, "docker", trials=12), tmp_path_factory.mktemp("e") / "s"
    through_proxy = {"DOCKER_HOST": f"unix://{path}"}
    with closing(EngineProxy(path)) as proxy, started(tmp_path, argv, through_proxy) as first:
        wait_for(lambda: stored(tmp_path))
        proxy.answering = False
        assert any("Waiting out an outage" in line for line in first.stderr)
        proxy.answering = True
        assert first.wait() == 0
    assert_all_passed_once(tmp_path, 12)
    assert containers_of(first) == []


@pytest.mark.isolated
def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path):
    argv = arguments(tmp_path, "local", f"{FIX}; head -c 9000000 /dev/urandom >blob", trials=4)
    (tmp_path / "run").mkdir()
    (tmp_path / "copy").mkdir()
    # Room for the free space that a run insists on, and for two of the patches.
    small = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        str(85 * 2**20),
        "--tmpfs",
        tmp_path / "run",
    ]
    script = '"$@"; status=$?; cp -a run/. copy; exit $status'
    done = subprocess.run(
        [*small, "sh", "-c", script, "sh", sys.executable, "-m", "fairtrial", *argv, "--jobs", "1"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "nearly full" in done.stderr) == (3, True), done.stderr
    (tmp_path / "copy").replace(tmp_path / "run")
    assert 0 < len(stored(tmp_path)) < 4
    with started(tmp_path, argv) as process:
        assert process.wait() == 0
    assert_all_passed_once(tmp_path, 4)


@pytest.mark.docker
def test_an_agent_that_wrecks_its_sandbox_is_graded_on_what_it_left(cli, tmp_path):
    write_task(tmp_path / "tasks")
    fixed_first = {
        "hangs": "trap '' TERM; while :; do sleep 1; done",
        "prints": "yes",
        "fills-memory": "python3 -c 'b\"x\" * 2**30'",
        "fills-scratch": 'cat /dev/zero >"$FAIRTRIAL_SCRATCH/junk"',
        "kills-its-shell": "kill 1; sleep 1",
    }
    beyond_repair = {
        "deletes-the-workspace": "cd /; rm -rf /testbed",
        "deletes-the-snapshot": f"{FIX}; rm -rf /opt/fairtrial",
        "deletes-its-shell": f"{FIX}; rm /bin/bash; kill 1; sleep 1",
    }
    agents = {name: f"{FIX}; {command}" for name, command in fixed_first.items()} | beyond_repair
    done = cli(
        *("run", "--cases", "tasks", "--variants", write_agents(tmp_path, agents), "--trials", 1),
        *("--timeout", 5, "--memory", "512m", "--sandbox", "docker", "--out", "run"),
    )
    assert done.returncode == 0, done.stderr
    outcomes = {each.variant[6:]: each.outcome for each in fairtrial.load(tmp_path / "run").rows}
    assert outcomes == dict.fromkeys(fixed_first, "pass") | dict.fromkeys(beyond_repair, "fail")


@pytest.mark.parametrize("kind", [pytest.param("docker", marks=pytest.mark.docker), "local"])
def test_a_sandbox_that_fills_the_disk_is_stopped_with_its_files_kept(kind, monkeypatch):
    monkeypatch.setattr(disk_watch, "MAX_WRITTEN", 32 * 2**20)
    if kind == "docker":
        backend, image = open_backend("docker", f"disk-{os.getpid()}"), base_image()
    else:
        backend, image = open_backend(most_isolated_local()), ""
    try:
        sandbox = backend.open(SandboxSpec(image, "/root", 2**30, 1, lifetime=300))
        fill = "echo kept >work; for n in $(seq 300); do head -c 4M /dev/zero >$n; sleep 0.1; done"
        with pytest.raises(SandboxWrecked, match="to disk"):
            sandbox.exec(fill)
        assert sandbox.read("work") == b"kept\n"
    finally:
        backend.reap()


@pytest.mark.isolated
def test_paid_work_outlives_a_driver_killed_while_grading(tmp_path):
    write_task(
        tmp_path / "tasks", check="grep -q 'a + b' calc.py && { ! grep -q '#' calc.py || sleep 3; }"
    )
    script = [
        Say(calls=[("shell", {"command": SLOW_FIX})]),
        Say(calls=[("finish", {"summary": "."})]),
    ]
    with MockModel(script) as model:
        argv = ["run", "--cases", "tasks", "--variants", "baseline", "--trials", "1", "--yes"]
        argv += [
            "--model",
            "openai/m",
            "--base-url",
            model.url,
            "--sandbox",
            "local",
            "--out",
            "run",
        ]
        journal = tmp_path / "run/ungraded.jsonl"
        with started(tmp_path, argv):
            wait_for(lambda: journal.exists() and journal.read_text().endswith("\n"))
        with started(tmp_path, argv) as process:
            assert process.wait() == 0
        assert model.served == 2
    assert_all_passed_once(tmp_path, 1)
    assert [each.tokens for each in fairtrial.load(tmp_path / "run").rows] == [220]


@pytest.mark.isolated
def test_grading_is_tried_three_times_and_the_agent_once(tmp_path, monkeypatch):
    patches, run_hidden_tests = [], verifier.run_hidden_tests

    def failing_on_the_agents_work(sandbox, problem, recipe, evidence, timeout):
        if b"#" not in evidence.patch:
            return run_hidden_tests(sandbox, problem, recipe, evidence, timeout)
        patches.append(evidence.patch)
        raise InfrastructureError("the sandbox was lost")

    monkeypatch.setattr(verifier, "run_hidden_tests", failing_on_the_agents_work)
    options = {"cases": write_task(tmp_path / "tasks"), "out": tmp_path / "run", "sandbox": "local"}
    with MockModel([Say(calls=[("shell", {"command": SLOW_FIX})]), Say("Done.")]) as model:
        options |= {"model": "openai/m", "base_url": model.url, "yes": True}
        with pytest.raises(fairtrial.Incomplete, match="the sandbox was lost"):
            fairtrial.run(variants="baseline", trials=1, **options)
        assert (len(patches), model.served) == (3, 2)


@pytest.mark.isolated
def test_a_driver_killed_before_its_last_page_writes_it_on_resuming(tmp_path):
    options = {"cases": write_task(tmp_path / "tasks"), "out": tmp_path / "run", "sandbox": "local"}
    page = tmp_path / "run/report.html"
    fairtrial.run(variants="gold", trials=1, **options)
    final = page.read_text()
    write_run_page(tmp_path / "run", interim=True)
    assert page.read_text() != final
    fairtrial.run(variants="gold", trials=1, **options)
    assert page.read_text() == final
