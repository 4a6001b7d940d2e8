"""Finds a way to cut pods off that holds on this cluster, by trying it against a pod of our own."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fairtrial.errors import InputError, TaskError
from fairtrial.runner.sandbox.kubernetes.api import Json, Refused
from fairtrial.runner.sandbox.kubernetes.pods import SEALED_LABEL, Pods
from fairtrial.runner.sandbox.kubernetes.sandbox import PodSandbox
from fairtrial.runner.sandbox.protocol import SandboxSpec

Seal = Literal["policy", "link"]

DENY_ALL = {
    "metadata": {"name": "fairtrial-sealed"},
    "spec": {
        "podSelector": {"matchLabels": {SEALED_LABEL: "true"}},
        "policyTypes": ["Ingress", "Egress"],
    },
}
_PORT = 8000
_LISTEN = (Path(__file__).with_name("in_sandbox") / "listen.py").read_bytes()


def small_pod(image: str, pods: Pods) -> SandboxSpec:
    return SandboxSpec(image, "/", 2**28, 1, lifetime=3 * pods.options.start_seconds)


def prove_seal(pods: Pods, helper_image: str) -> Seal:
    """Raises InputError if there is none."""
    wanted, sealed = pods.options.seal, small_pod(helper_image, pods)
    unsealed = replace(sealed, network=True)
    problems = []
    with ExitStack() as stack:

        def start(spec: SandboxSpec, links_down_by: str | None = None) -> PodSandbox:
            try:
                pod = PodSandbox(pods, spec, links_down_by=links_down_by)
            except TaskError as error:
                raise InputError(f"[kubernetes] helper_image: {error}") from None
            return stack.enter_context(closing(pod))

        policy_problem = None if wanted == "link" else _policy_problem(pods)
        target = start(unsealed)
        address = target.pod["status"]["podIP"]
        if (listening := target.exec(f"python3 -IS - {address} {_PORT}", stdin=_LISTEN)).status:
            raise InputError(f"{helper_image} cannot serve as helper_image: {listening.text}")

        if wanted != "link":
            if policy_problem:
                problems.append(policy_problem)
            elif _connects(start(sealed), address):
                problems.append("this cluster does not enforce NetworkPolicy")
            # A probe that could not have got through anyway proves nothing.
            elif not _connects(start(unsealed), address):
                problems.append("the policy cannot be tested, since no pod reaches another here")
            else:
                return "policy"
        if wanted != "policy":
            try:
                cut_off = start(sealed, helper_image)
            except InputError as error:
                problems.append(f"a pod's link cannot be taken down ({error})")
            else:
                routes = cut_off.exec("grep -v -e ^Iface -e ^lo /proc/net/route").output
                if not (routes or _connects(cut_off, address)):
                    return "link"
                problems.append("a pod whose link was taken down still has a network")
    raise InputError(f"agents would have a network, so nothing was run: {'; and '.join(problems)}")


def _connects(pod: PodSandbox, address: str) -> bool:
    return pod.exec(f": <>/dev/tcp/{address}/{_PORT}", timeout=3).status == 0


def _policy_problem(pods: Pods) -> str | None:
    api = pods.api
    # It may be there already, or be someone else's to make, as it is under the chart.
    with suppress(Refused):
        api.call("POST", api.policies, DENY_ALL)
    try:
        policies = api.call("GET", api.policies)["items"]
    except Refused as error:
        return f"the namespace's policies cannot be read ({error})"
    # Policies add up, and one probe cannot see an opening to some other address.
    for policy in policies:
        if policy["spec"].get("egress") and _may_select(policy, pods.labels(sealed=True)):
            return f"the NetworkPolicy {policy['metadata']['name']} lets sandboxes out"
    return None


def _may_select(policy: Json, labels: dict[str, str]) -> bool:
    return bool(
        policy["spec"].get("podSelector", {}).get("matchLabels", {}).items() <= labels.items()
    )
