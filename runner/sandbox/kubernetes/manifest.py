"""The pod that a sandbox's specification becomes."""

import math
from pathlib import Path

from fairtrial.images.layers import script
from fairtrial.runner.sandbox.docker import ADMINISTRATORS, CAPABILITIES
from fairtrial.runner.sandbox.kubernetes.api import Json
from fairtrial.runner.sandbox.kubernetes.options import KubernetesOptions
from fairtrial.runner.sandbox.protocol import SCRATCH_BYTES, SandboxSpec
from fairtrial.runner.sandbox.shell import SANDBOX_ENV, SCRATCH_DIR

CONTAINER = "sandbox"
_PROGRAMS = Path(__file__).with_name("in_sandbox")
_LINKS_DOWN = (_PROGRAMS / "links_down.py").read_text()
# Sandboxes mostly wait, for a model or for one another's turn.
_CPUS_REQUESTED, _MEMORY_REQUESTED = 1 / 8, 1 / 4


def pod_spec(
    spec: SandboxSpec,
    options: KubernetesOptions,
    *,
    links_down_by: str | None,
    pull: str = "IfNotPresent",
) -> Json:
    """`links_down_by` is the image whose init container cuts the pod off."""
    lifetime = math.ceil(spec.lifetime)
    resources = {
        "limits": {
            "cpu": f"{spec.cpus:.3f}",
            "memory": str(spec.memory),
            "ephemeral-storage": options.disk,
        },
        "requests": _requests(spec, options),
    }

    def container(name: str, image: str, command: list[str], capabilities: list[str]) -> Json:
        return {
            "name": name,
            "image": image,
            "imagePullPolicy": pull,
            "command": list(map(_literal, command)),
            "resources": resources,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": capabilities is ADMINISTRATORS,
                "capabilities": {"drop": ["ALL"], "add": capabilities},
            },
        }

    volumes: list[Json] = [
        {"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": str(SCRATCH_BYTES)}}
    ]
    mounts: list[Json] = [{"name": "scratch", "mountPath": SCRATCH_DIR}]
    before = []
    for number, runtime in enumerate(spec.runtimes):
        name = f"runtime-{number}"
        volumes.append({"name": name, "emptyDir": {}})
        mounts.append({"name": name, "mountPath": runtime.path, "readOnly": True})
        copy = container(name, runtime.image, ["cp", "-aT", runtime.path, "/copy"], CAPABILITIES)
        before.append(copy | {"volumeMounts": [{"name": name, "mountPath": "/copy"}]})
    if links_down_by:
        command = ["python3", "-IS", "-c", _LINKS_DOWN]
        before.append(container("links-down", links_down_by, command, ["NET_ADMIN"]))

    arguments = [str(lifetime), "no" if spec.network else "yes"]
    first = ["bash", "-c", script("first_process", _PROGRAMS), "bash", *arguments]
    env = [
        {"name": name, "value": _literal(text)} for name, text in (*SANDBOX_ENV.items(), *spec.env)
    ]
    # With no resolver to wait for, a look-up fails at once.
    no_dns = {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    return ({} if spec.network else no_dns) | {
        "containers": [
            container(
                CONTAINER, spec.image, first, ADMINISTRATORS if spec.administrable else CAPABILITIES
            )
            | {"env": env, "volumeMounts": mounts}
        ],
        "initContainers": before,
        "volumes": volumes,
        "hostname": "sandbox",
        # A container that came back empty would pass for the agent's work.
        "restartPolicy": "Never",
        "activeDeadlineSeconds": lifetime + options.start_seconds,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsUser": 0, "seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": options.node_selector,
        "tolerations": [each.model_dump(exclude_none=True) for each in options.tolerations],
        "runtimeClassName": options.runtime_class,
        "imagePullSecrets": [{"name": name} for name in options.image_pull_secrets],
    }


def _requests(spec: SandboxSpec, options: KubernetesOptions) -> Json:
    from kubernetes.utils import parse_quantity

    cpus = parse_quantity(options.cpu_request or spec.cpus * _CPUS_REQUESTED)
    memory = parse_quantity(options.memory_request or spec.memory * _MEMORY_REQUESTED)
    return {
        "cpu": f"{min(cpus, spec.cpus):.3f}",
        "memory": f"{min(memory, spec.memory):.0f}",
        "ephemeral-storage": "0",
    }


def _literal(text: str) -> str:
    """Kubernetes expands $(NAME) in commands and variables."""
    return text.replace("$", "$$")
