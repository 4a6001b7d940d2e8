"""A run's pods, from creation to removal."""

import os
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, suppress

from fairtrial.errors import InfrastructureError, InputError, Outage, TaskError
from fairtrial.images.ownership import OWNER_LABEL, RUN_LABEL, is_abandoned, this_owner
from fairtrial.images.registry import NOT_THERE
from fairtrial.runner.sandbox.kubernetes.api import Json, KubernetesApi, Refused
from fairtrial.runner.sandbox.kubernetes.options import KubernetesOptions
from fairtrial.threads import in_background

SEALED_LABEL = "fairtrial.sealed"
_NOW = {"gracePeriodSeconds": 0}
_CANNOT_START = re.compile(r"ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer\w*Error")
_BUSY = re.compile(r"(?i)\b(429|50[0234])\b|too ?many ?requests|QPS exceeded|timeout|refused")


class NoSuchImage(TaskError):
    pass


class Pods:
    def __init__(self, options: KubernetesOptions, run_id: str) -> None:
        self.options, self._run_id = options, run_id
        self.api = KubernetesApi(options.context, options.namespace)
        self._live: set[str] = set()
        self._nodes_with: dict[str, set[str]] = defaultdict(set)
        self._removals: set[Future[None]] = set()

    def labels(self, *, sealed: bool) -> dict[str, str]:
        return {RUN_LABEL: self._run_id, SEALED_LABEL: str(sealed).lower()}

    def start(self, spec: Json, *, sealed: bool) -> Json:
        """Returns the pod once it runs."""
        name = f"fairtrial-{self._run_id}-{secrets.token_hex(5)}"
        metadata = {
            "name": name,
            "labels": self.labels(sealed=sealed),
            "annotations": {OWNER_LABEL: this_owner()},
            "ownerReferences": _own_pod(),
        }
        deadline = time.monotonic() + self.options.start_seconds
        self._live.add(name)
        if nodes := self._nodes_with[spec["containers"][0]["image"]]:
            spec = spec | {"affinity": _preferring(nodes.copy())}
        try:
            pod = self._create({"metadata": metadata, "spec": spec}, deadline)
            with closing(self.states(pod, deadline)) as states:
                for pod in states:
                    if _runs(pod):
                        nodes.add(pod["spec"]["nodeName"])
                        return pod
            if time.monotonic() < deadline:
                raise InfrastructureError(f"the pod {name} was deleted before it started")
            raise InfrastructureError(f"the pod {name} did not start in time: {_holdup(pod)}")
        except BaseException:
            self.discard(name)
            raise

    def _create(self, pod: Json, deadline: float) -> Json:
        pause = 0.25
        while True:
            try:
                return self.api.call("POST", self.api.pods, pod)
            except Refused as error:
                # A new namespace takes a moment to get its service account and its quota's status.
                passing = re.search(
                    r"exceeded quota|status unknown|serviceaccount \S+ not f", str(error)
                )
                if not (passing or error.status in (409, 429) or error.status >= 500):
                    raise InputError(str(error)) from None
                if time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 5.0)

    def get(self, name: str) -> Json | None:
        try:
            return self.api.call("GET", f"{self.api.pods}/{name}")
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def states(self, pod: Json | None, deadline: float) -> Generator[Json, None, None]:
        """The pod as it is now and after each change, until it is deleted or the time is up."""
        while pod and not _is_deleted(pod):
            yield pod
            if time.monotonic() > deadline:
                return
            name, version = pod["metadata"]["name"], pod["metadata"]["resourceVersion"]
            query = {"fieldSelector": f"metadata.name={name}", "resourceVersion": version}
            for event in self.api.events(self.api.pods, **query):
                if event["type"] != "MODIFIED" or _is_deleted(event["object"]):
                    break
                yield event["object"]
            pod = self.get(name)

    def discard(self, name: str) -> None:
        removal = in_background(lambda: self._delete(name))
        self._removals.add(removal)
        removal.add_done_callback(self._removals.discard)

    def discard_all(self) -> None:
        """The pods that this process started."""
        for name in self._live.copy():
            self.discard(name)
        wait(self._removals.copy())

    def reap(self) -> None:
        """The run's pods from every node, and those of drivers that were killed."""
        wait(self._removals.copy())
        self.api.call("DELETE", self.api.pods, _NOW, labelSelector=f"{RUN_LABEL}={self._run_id}")
        for pod in self.api.call("GET", self.api.pods, labelSelector=RUN_LABEL)["items"]:
            owner = pod["metadata"].get("annotations", {}).get(OWNER_LABEL, "")
            if pod["status"]["phase"] == "Succeeded" or is_abandoned(owner):
                self._delete(pod["metadata"]["name"])

    def _delete(self, name: str) -> None:
        # If this fails, the pod ends with its shell, and `reap` finds it by its label.
        with suppress(InfrastructureError):
            self.api.call("DELETE", f"{self.api.pods}/{name}", _NOW)
        self._live.discard(name)


def _preferring(nodes: set[str]) -> Json:
    """The scheduler learns late which nodes have an image, and any other would pull it again."""
    fields = ({"key": "metadata.name", "operator": "In", "values": [node]} for node in nodes)
    terms = [{"weight": 100, "preference": {"matchFields": [field]}} for field in fields]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}


def _is_deleted(pod: Json) -> bool:
    return bool(pod["metadata"].get("deletionTimestamp"))


def _own_pod() -> list[Json]:
    """A worker that is a pod itself owns its sandboxes, so that they go when it does."""
    name, uid = os.environ.get("FAIRTRIAL_POD_NAME"), os.environ.get("FAIRTRIAL_POD_UID")
    return [{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}] if name and uid else []


def containers(pod: Json) -> Iterator[Json]:
    for kind in ("initContainerStatuses", "containerStatuses"):
        yield from pod["status"].get(kind, ())


def _runs(pod: Json) -> bool:
    """Raises if it never will."""
    for container in containers(pod):
        state, image = container["state"], container["image"]
        waiting, ended = state.get("waiting", {}), state.get("terminated", {})
        cause = f"{waiting.get('reason')}: {waiting.get('message')}"
        if _CANNOT_START.match(cause):
            if NOT_THERE.search(cause) or re.match("ErrImageNeverPull|InvalidImageName", cause):
                raise NoSuchImage("image", f"{image}: {cause}")
            raise (Outage if _BUSY.search(cause) else InfrastructureError)(f"{image}: {cause}")
        if "executable file not found" in (message := ended.get("message", "").strip()):
            raise TaskError("image", f"{image} lacks a program: {message[-200:]}")
        if ended.get("exitCode"):
            raise InfrastructureError(f"{container['name']} failed in its pod: {message[-300:]}")
    if pod["status"]["phase"] in ("Failed", "Succeeded"):
        raise InfrastructureError(f"the pod ended before it was used: {_holdup(pod)}")
    return bool(pod["status"]["phase"] == "Running")


def _holdup(pod: Json) -> str:
    status = pod["status"]
    messages = [each.get("message") for each in (status, *status.get("conditions", ()))]
    return str(next(filter(None, messages), status["phase"]))
