import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from harbor_tasks import BASE_IMAGE, write_task
from kube import kubectl, pods_in
from outcomes import outcomes
from waiting import eventually

import fairtrial
from fairtrial.runner.store.folder import ROWS

CHART = Path(__file__).parents[2] / "helm"
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def helm(*arguments):
    return subprocess.run(["helm", *arguments], capture_output=True, text=True, check=False)


def test_the_chart_has_the_packages_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == fairtrial.__version__


def test_bench_names_each_missing_tool(tmp_path):
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    command = [shutil.which("bash"), CHART / "bench.sh"]
    env = {"PATH": str(tmp_path), "OUT": "run"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    for tool in ("docker", "kubectl", "helm", "kind"):
        assert f"{tool} is missing: see https://" in done.stderr


@pytest.mark.cluster
def test_the_defaults_lint_and_render_with_no_privilege():
    assert helm("lint", "--strict", CHART).returncode == 0
    rendered = helm("template", "trial", CHART).stdout
    assert {each["kind"] for each in yaml.safe_load_all(rendered) if each} == {
        *("ConfigMap", "Deployment", "Job", "NetworkPolicy", "PersistentVolumeClaim"),
        *("Role", "RoleBinding", "Secret", "Service", "ServiceAccount"),
    }
    assert not any(word in rendered for word in ("privileged", "hostPath", "docker.sock", "'*'"))
    assert "replica" in helm("template", CHART, "--set", "workers.replica=1").stderr


@pytest.mark.cluster
@pytest.mark.docker
def test_a_run_through_the_chart_outlives_a_sandbox_and_its_driver(cli, tmp_path):
    namespace, options = f"fairtrial-test-{secrets.token_hex(3)}", "--limit 2"
    shared = "--seed 3 --jobs 2"
    env = {
        "PATH": PATH,
        "CLUSTER": os.environ["KUBECONFIG"],
        "LOAD": os.environ.get("FAIRTRIAL_TEST_LOAD", ""),
        "BUILD_NETWORK": os.environ.get("FAIRTRIAL_TEST_NETWORK", "default"),
        "NAMESPACE": namespace,
        "OUT": "on-the-cluster",
        "TRIALS": "3",
        "OPTIONS": options,
        "RUN_OPTIONS": shared,
    }
    log = tmp_path / "log"
    with log.open("w") as errors:
        bench = subprocess.Popen(
            [CHART / "bench.sh"],
            cwd=tmp_path,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )

    def when(condition):
        found = eventually(lambda: bench.poll() is not None or condition(), 1800, pause=1)
        assert bench.poll() is None, log.read_text()
        return found

    def rows_so_far():
        count = f"cat /data/run/{ROWS} | wc -l"
        return int(kubectl("exec", "-n", namespace, "deploy/bench-head", "--", "sh", "-c", count))

    def drivers():
        return {each["metadata"]["name"] for each in pods_in(namespace, "job-name")}

    def delete(*what):
        kubectl("delete", "pod", "-n", namespace, "--wait=false", "--ignore-not-found", *what)

    try:
        when(lambda: "== Running" in log.read_text())
        when(rows_so_far)
        sandbox = when(lambda: pods_in(namespace))[0]["metadata"]
        assert sandbox["ownerReferences"][0]["name"].startswith("bench-workers-")
        delete(sandbox["name"])
        assert when(lambda: (rows := rows_so_far()) >= 3 and rows) < 12
        (first_driver,) = drivers()
        delete(first_driver, "--grace-period=1")
        when(lambda: drivers() - {first_driver})
        report = bench.communicate(timeout=1800)[0]
    finally:
        bench.terminate()
    assert bench.returncode == 0, log.read_text()
    assert re.search(r"12 planned = \d+ passed \+ \d+ failed \+ 0 excluded \+ 0 not", report)

    alone = ["--model", "sim", "--variants", "baseline,full", "--sandbox", "docker"]
    assert cli("run", *f"{options} {shared}".split(), *alone, "--out", "alone").returncode == 0
    assert outcomes(tmp_path / "on-the-cluster") == outcomes(tmp_path / "alone")


@pytest.mark.cluster
@pytest.mark.docker
def test_a_harbor_task_runs_through_the_chart(tmp_path):
    write_task(tmp_path / "tasks" / "adder")
    env = {
        "PATH": PATH,
        "CLUSTER": os.environ["KUBECONFIG"],
        "LOAD": os.environ.get("FAIRTRIAL_TEST_LOAD", ""),
        "BUILD_NETWORK": os.environ.get("FAIRTRIAL_TEST_NETWORK", "default"),
        "NAMESPACE": f"fairtrial-test-{secrets.token_hex(3)}",
        "OUT": "run",
        "SUITE": "tasks",
        "VARIANTS": "gold,noop",
        "TRIALS": "1",
        "OPTIONS": f"--image-map debian={BASE_IMAGE}",
    }
    bench = subprocess.run(
        [CHART / "bench.sh"], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
    )
    assert bench.returncode == 0, bench.stderr
    rows = {row.variant: (row.score, row.seal) for row in fairtrial.load(tmp_path / "run").rows}
    assert rows == {"gold": (1, "work"), "noop": (0, "work")}, bench.stderr
