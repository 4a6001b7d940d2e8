"""`fairtrial run --sandbox kubernetes` against a bare client that uses the same pods.

    KUBECONFIG=... python benchmarks/kubernetes_floor.py [--sessions 40] [--jobs 4] [--repeat 3]

A session is a pod in which a one-command agent leaves a patch of its own, and a second pod that
checks it. fairtrial's time is its whole process, with the proof of the seal and the report; the
bare client's is its loop alone. The base image must be on the nodes.
"""

import argparse
import json
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubernetes import client, config, stream, watch

from fairtrial.images.docker_layers import BASE
from fairtrial.images.registry import published_name
from fairtrial.runner.sandbox.kubernetes.manifest import CONTAINER, pod_spec
from fairtrial.runner.sandbox.kubernetes.options import Options
from fairtrial.runner.sandbox.protocol import SandboxSpec
from fairtrial.runner.store.folder import RunFolder

IMAGE = published_name(BASE, None)
AGENT, CHECK = "cat /proc/sys/kernel/random/uuid >answer", "test -s answer"


def with_fairtrial(folder, sessions, jobs):
    run = folder / secrets.token_hex(4)
    command = [sys.executable, "-m", "fairtrial", "run", "--cases", "tasks", "--out", run]
    command += ["--variants", "agent:one", "--sandbox", "kubernetes", "--cache-dir", "cache"]
    started = time.monotonic()
    command += ["--trials", str(sessions), "--jobs", str(jobs)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = time.monotonic() - started
    assert [row.outcome for row in RunFolder(run).rows] == ["pass"] * sessions
    return seconds, RunFolder(run).manifest.sandbox["network"]


def with_a_bare_client(options, seal, sessions, jobs):
    sandbox = SandboxSpec(IMAGE, "/", 4 * 2**30, 2, lifetime=600)
    spec = pod_spec(sandbox, options, links_down_by=IMAGE if seal == "link" else None)

    def in_a_pod(api, command):
        name, where = f"bare-{secrets.token_hex(6)}", options.namespace
        api.create_namespaced_pod(where, {"metadata": {"name": name}, "spec": spec})
        only = f"metadata.name={name}"
        for event in watch.Watch().stream(api.list_namespaced_pod, where, field_selector=only):
            if event["object"].status.phase == "Running":
                break
        argv = ["bash", "-c", f"{command} && echo done"]
        call = api.connect_get_namespaced_pod_exec
        assert "done" in stream.stream(
            call, name, where, container=CONTAINER, command=argv, stdout=True
        )
        api.delete_namespaced_pod(name, where, grace_period_seconds=0)

    def session(_):
        api = client.CoreV1Api(client.ApiClient())
        in_a_pod(api, AGENT)
        in_a_pod(api, f"echo patch >answer; {CHECK}")

    started = time.monotonic()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(session, range(sessions)))
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("--sessions", 40), ("--jobs", 4), ("--repeat", 3):
        parser.add_argument(name, type=int, default=default)
    given = parser.parse_args()
    config.load_kube_config()
    table = {"namespace": f"fairtrial-floor-{secrets.token_hex(3)}", "cpu_request": "10m"}
    client.CoreV1Api().create_namespace({"metadata": {"name": table["namespace"]}})
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "tasks").mkdir()
            task = {
                "task": "Answer.",
                "files": {"answer": ""},
                "solution": {"answer": "a"},
                "check": CHECK,
            }
            (folder / "tasks/answer.json").write_text(json.dumps(task))
            lines = [f"{name} = {json.dumps(value)}" for name, value in table.items()]
            lines = ["[kubernetes]", *lines, "[agents.one]", f"command = {json.dumps(AGENT)}"]
            (folder / "fairtrial.toml").write_text("\n".join(lines))
            for _ in range(given.repeat):
                ours, seal = with_fairtrial(folder, given.sessions, given.jobs)
                bare = with_a_bare_client(Options(**table), seal, given.sessions, given.jobs)
                print(f"fairtrial {ours:.1f} s  bare {bare:.1f} s  {ours / bare:.2f}×  ({seal})")
    finally:
        client.CoreV1Api().delete_namespace(table["namespace"])


if __name__ == "__main__":
    main()
