"""What needs no cluster: options, the pod's specification, and reading a pod's end."""

import pytest
from asking import open_backend

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.runner.commands.request import Request
from fairtrial.runner.sandbox.kubernetes.manifest import pod_spec
from fairtrial.runner.sandbox.kubernetes.pods import NoSuchImage, _runs
from fairtrial.runner.sandbox.kubernetes.sandbox import _whose_fault
from fairtrial.runner.sandbox.protocol import SandboxSpec, SandboxWrecked


def options_from(tmp_path, table):
    (tmp_path / "fairtrial.toml").write_text(f"[kubernetes]\n{table}")
    return Request.of(tmp_path / "fairtrial.toml").backend_table("kubernetes")


def pod(state, **status):
    containers = [{"name": "sandbox", "image": "image", "state": state}]
    return {"metadata": {"name": "pod"}, "status": {"containerStatuses": containers} | status}


def test_the_table_reaches_the_pod(tmp_path):
    table = """
    runtime-class = "gvisor"
    node_selector = { pool = "trials" }
    tolerations = [{ key = "spot", operator = "Exists" }]
    cpu_request = 4
    memory_request = "64Mi"
    """
    spec = SandboxSpec("image", "/", 2**30, 2, 60, env=(("GIVEN", "$(HOME)"),))
    made = pod_spec(spec, options_from(tmp_path, table), links_down_by=None)
    assert (made["runtimeClassName"], made["nodeSelector"]) == ("gvisor", {"pool": "trials"})
    assert made["tolerations"] == [{"key": "spot", "operator": "Exists"}]
    requests = made["containers"][0]["resources"]["requests"]
    assert (requests["cpu"], requests["memory"]) == ("2.000", "67108864")
    assert made["containers"][0]["env"][-1]["value"] == "$$(HOME)"


@pytest.mark.parametrize(
    "line", ['namespce = "a"', 'namespace = "../a"', 'disk = "ten"', "seal = 0"]
)
def test_a_bad_option_is_named(tmp_path, line):
    with pytest.raises(InputError, match=rf"fairtrial.toml: \[kubernetes\]: {line.split()[0]}"):
        options_from(tmp_path, line)


def test_a_missing_kubeconfig_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="absent"):
        open_backend("kubernetes")


@pytest.mark.parametrize(
    ("ended", "status", "fault"),
    [
        ({"reason": "OOMKilled", "exitCode": 137}, {}, SandboxWrecked),
        ({"exitCode": 137}, {}, InfrastructureError),
        ({}, {"reason": "DeadlineExceeded"}, InfrastructureError),
        (
            {"exitCode": 0},
            {"conditions": [{"type": "DisruptionTarget", "status": "True"}]},
            InfrastructureError,
        ),
        (
            {},
            {"reason": "Evicted", "message": "The node was low on resource: ephemeral-storage."},
            InfrastructureError,
        ),
        (
            {},
            {
                "reason": "Evicted",
                "message": "Pod ephemeral local storage usage exceeds the total limit",
            },
            SandboxWrecked,
        ),
    ],
)
def test_only_a_pods_own_limits_are_its_own_fault(ended, status, fault):
    assert type(_whose_fault(pod({"terminated": ended}, **status), seen_to_exit=True)) is fault


@pytest.mark.parametrize(
    ("message", "fault"),
    [("image: not found", NoSuchImage), ("503 Unavailable", InfrastructureError)],
)
def test_a_failed_pull_is_an_outage_unless_there_is_no_such_image(message, fault):
    with pytest.raises(fault, match=message):
        _runs(pod({"waiting": {"reason": "ErrImagePull", "message": message}}, phase="Pending"))
