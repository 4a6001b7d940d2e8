import os
import random
import secrets
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from asking import open_backend
from kube import kubectl, load, new_namespace, pods_in
from mock_model import MockModel, Say
from projects import FIX, base_image, write_agents, write_task
from waiting import eventually

from fairtrial.errors import InfrastructureError, InputError, TaskError
from fairtrial.images.environment import Runtime
from fairtrial.images.layers import Layer
from fairtrial.runner.sandbox import shell
from fairtrial.runner.sandbox.conformance import Conformance, receive
from fairtrial.runner.sandbox.kubernetes import seal
from fairtrial.runner.sandbox.kubernetes.options import KubernetesOptions
from fairtrial.runner.sandbox.kubernetes.pods import Pods
from fairtrial.runner.sandbox.kubernetes.sandbox import PodSandbox
from fairtrial.runner.sandbox.protocol import SandboxSpec, SandboxWrecked
from fairtrial.runner.store.folder import RunFolder
from fairtrial.threads import in_background

pytestmark = [pytest.mark.cluster, pytest.mark.docker]


@pytest.fixture(scope="module")
def loaded_image():
    return load(base_image())


@pytest.fixture
def image(loaded_image):
    return loaded_image


@pytest.fixture(scope="module")
def namespace():
    with new_namespace() as name:
        yield name


@pytest.fixture(scope="module")
def opened(namespace, loaded_image):
    options = {"namespace": namespace, "cpu_request": "10m"}
    backend = open_backend("kubernetes", kubernetes=options)
    yield backend, backend.images
    backend.reap()


@pytest.fixture
def backend(opened):
    return opened[0]


@pytest.fixture
def small(image):
    return SandboxSpec(image, "/", 2**28, 1, lifetime=300)


def pods_of_another_run(namespace, **options):
    return Pods(KubernetesOptions(namespace=namespace, **options), secrets.token_hex(6))


class TestKubernetes(Conformance):
    @pytest.fixture
    def image(self, loaded_image):
        return loaded_image

    def test_a_pod_has_limits_a_deadline_and_no_token(self, sandbox):
        spec = sandbox.pod["spec"]
        assert spec["containers"][0]["resources"]["limits"]["memory"] == "536870912"
        assert (spec["activeDeadlineSeconds"], spec["restartPolicy"]) == (1200, "Never")
        assert sandbox.exec("ls /var/run/secrets").status != 0
        assert "00000000000000eb" in sandbox.exec("grep CapEff /proc/self/status").text

    def test_orphans_are_reaped(self, sandbox):
        sandbox.exec("(sleep 0.05 &) ; sleep 0.5")
        # The first process reaps once a second.
        eventually(lambda: "Z" not in sandbox.exec("ps -eo stat").text)

    def test_a_stream_carries_megabytes_both_ways_at_once(self, sandbox):
        data = random.Random(4).randbytes(16 * 2**20)
        with closing(sandbox.stream("cat")) as stream:
            stream.keep_alive()
            in_background(lambda: stream.send(data))
            assert receive(stream, len(data)) == data

    def test_running_out_of_memory_is_the_agents_doing(self, sandbox):
        # Under cgroup v2 the whole container goes.
        with suppress(SandboxWrecked):
            assert sandbox.exec("python3 -c 'b\"x\" * 2**30'").status == 137

    def test_a_stopped_shell_is_replaced(self, sandbox, monkeypatch):
        monkeypatch.setattr(shell, "GRACE_SECONDS", 3)
        sandbox.write("work", b"kept")
        assert sandbox.exec("kill -STOP $$", timeout=1).timed_out
        assert sandbox.read("work") == b"kept"

    def test_ending_the_pod_from_inside_earns_no_exclusion(self, sandbox):
        with pytest.raises(SandboxWrecked):
            sandbox.exec("kill -USR1 1; sleep 60")

    @pytest.mark.parametrize("how", ["deletion", "eviction"])
    def test_a_pod_ended_from_outside_is_an_outage(self, sandbox, backend, how):
        api, running = backend.pods.api, in_background(lambda: sandbox.exec("sleep 60"))
        if how == "deletion":
            api.call("DELETE", f"{api.pods}/{sandbox.name}")
        else:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
            eviction["metadata"] = {"name": sandbox.name}
            api.call("POST", f"{api.pods}/{sandbox.name}/eviction", eviction)
        assert isinstance(running.exception(120), InfrastructureError)


def test_a_sandbox_cannot_reach_a_pod_that_a_grader_with_a_network_can(backend, small):
    unsealed = replace(small, network=True)
    with closing(backend.open(unsealed)) as target:
        target.exec("python3 -m http.server 8123 --bind :: & sleep 0")
        connect = f": <>/dev/tcp/{target.pod['status']['podIP']}/8123"
        with closing(backend.open(unsealed)) as grader:
            eventually(lambda: grader.exec(connect, timeout=3).status == 0)
        with closing(backend.open(small)) as sealed:
            assert sealed.exec(connect, timeout=3).status != 0


def test_with_neither_a_policy_nor_a_link_to_take_down_nothing_runs(image):
    with new_namespace() as namespace:
        kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline")
        policy = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}
        pods = pods_of_another_run(namespace)
        pods.api.call("POST", pods.api.policies, {"metadata": {"name": "open"}, "spec": policy})
        with pytest.raises(InputError, match=r"open lets sandboxes out.*link cannot be taken down"):
            open_backend("kubernetes", kubernetes={"namespace": namespace})
        assert not pods_in(namespace)


def test_a_policy_is_believed_only_if_the_probe_is_stopped(namespace, image, backend):
    pods = pods_of_another_run(namespace, seal="policy")
    if backend.describe()["network"] == "policy":
        assert seal.prove_seal(pods, image) == "policy"
    else:
        with pytest.raises(InputError, match="does not enforce NetworkPolicy"):
            seal.prove_seal(pods, image)
    pods.reap()


def test_a_runtime_is_there_and_read_only(backend, small, image):
    spec = replace(small, runtimes=(Runtime(image, "/usr/share/git-core"),))
    with closing(backend.open(spec)) as sandbox:
        assert sandbox.exec("[ -d /usr/share/git-core/templates ]").status == 0
        assert "Read-only" in sandbox.exec("touch /usr/share/git-core/x").text


def test_images_are_found_on_the_nodes_and_a_missing_one_is_named(opened, image):
    store = opened[1]
    assert store.base().ref == image
    assert store.base().id.startswith("sha256:")
    assert store.checkout_in(store.outside(image)) is None
    with pytest.raises(TaskError, match=r"no image fairtrial:toolchain-.*images build"):
        store.find(Layer("toolchain", None))


def test_a_full_quota_is_waited_for_and_then_an_outage(small):
    with new_namespace() as namespace:
        kubectl("create", "quota", "one", "--hard=pods=1", "-n", namespace)
        pods = pods_of_another_run(namespace)
        first = PodSandbox(pods, small)
        second = in_background(lambda: PodSandbox(pods, small))
        with pytest.raises(InfrastructureError, match="exceeded quota"):
            PodSandbox(pods_of_another_run(namespace, start_seconds=1), small)
        assert not second.done()
        first.close()
        assert second.result(120).exec("true").status == 0


def test_a_pod_ends_with_its_driver_and_the_next_run_removes_it(namespace, small):
    killed, living, later = (pods_of_another_run(namespace) for _ in range(3))
    orphan, kept = PodSandbox(killed, small), PodSandbox(living, small)
    orphan._shell.close()
    eventually(lambda: killed.get(orphan.name)["status"]["phase"] == "Succeeded")
    later.reap()
    assert killed.get(orphan.name) is None
    assert kept.exec("true").status == 0
    living.reap()
    assert living.get(kept.name) is None


def test_an_outside_agent_reaches_its_model_through_the_relay(cli, tmp_path, namespace, image):
    ask = (
        "import os, json, urllib.request as u; "
        "url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'; "
        "body = json.dumps(dict(messages=[dict(role='user', content='How?')])); "
        "print(json.load(u.urlopen(url, body.encode()))['choices'][0]['message']['content'])"
    )
    variants = write_agents(tmp_path, {"asks": f'python3 -c "{ask}" | sh'})
    with (tmp_path / "fairtrial.toml").open("a") as config:
        config.write(f'[kubernetes]\nnamespace = "{namespace}"\ncpu_request = "10m"\n')
    options = ["--cases", write_task(tmp_path / "tasks"), "--variants", variants]
    options += ["--model", "openai/mock"]
    network = os.environ.get("FAIRTRIAL_TEST_NETWORK", "default")
    built = cli("images", "build", *options, "--build-network", network, timeout=1800)
    assert built.returncode == 0, built.stdout + built.stderr
    for line in built.stdout.splitlines():
        load(line.split()[2])
    with MockModel(lambda request: Say(FIX)) as model:
        options += ["--base-url", model.url, "--yes", "--trials", 1, "--sandbox", "kubernetes"]
        done = cli("run", *options, "--out", "run")
    assert done.returncode == 0, done.stderr
    (row,) = RunFolder(tmp_path / "run").rows
    assert (row.outcome, row.tokens) == ("pass", 110)
