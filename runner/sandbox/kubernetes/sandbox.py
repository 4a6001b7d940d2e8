"""One pod, with the shell held open through an exec."""

import re
import threading
import time
import weakref
from contextlib import closing, suppress
from functools import cache

from fairtrial.errors import FairtrialError, InfrastructureError
from fairtrial.runner.sandbox.kubernetes.api import Json
from fairtrial.runner.sandbox.kubernetes.exec_stream import ExecStream
from fairtrial.runner.sandbox.kubernetes.manifest import CONTAINER, pod_spec
from fairtrial.runner.sandbox.kubernetes.pods import Pods, containers
from fairtrial.runner.sandbox.protocol import SandboxSpec, SandboxWrecked, Stream
from fairtrial.runner.sandbox.shell import HUNG_UP, ShellSandbox, shell_argv, stream_argv
from fairtrial.threads import in_background

_KEEP_ALIVE_SECONDS = 30
# How long a kubelet may take to report why a container ended.
_REPORT_SECONDS = 30
_END_WITH_DRIVER = f"trap '[ $? != {HUNG_UP} ] || kill -USR1 1' EXIT"
_OVER_ITS_OWN_LIMIT = re.compile(r"(?i)(ephemeral|EmptyDir).*exceed.* limit|exceeded its local")
_open_streams: weakref.WeakSet[ExecStream] = weakref.WeakSet()
_streams_lock = threading.Lock()


class PodSandbox(ShellSandbox):
    def __init__(
        self,
        pods: Pods,
        spec: SandboxSpec,
        *,
        links_down_by: str | None = None,
        pull: str = "IfNotPresent",
    ) -> None:
        manifest = pod_spec(spec, pods.options, links_down_by=links_down_by, pull=pull)
        self.pod = pods.start(manifest, sealed=not spec.network)
        self.name: str = self.pod["metadata"]["name"]
        self._pods, self._spec = pods, spec
        try:
            super().__init__(spec.workdir, self._new_shell())
            self.check_started()
        except BaseException:
            pods.discard(self.name)
            raise

    def _new_shell(self, first: str = "") -> ExecStream:
        program, flag, server, *arguments = shell_argv(self._spec, first=first + _END_WITH_DRIVER)
        # The braces keep standard error open, where no program inherits it. See `stream`.
        script = f"{{ {server}\n}} 2>/dev/null"
        self._held = self._exec([program, flag, script, *arguments])
        return self._held

    def _exec(self, argv: list[str]) -> ExecStream:
        stream = self._pods.api.exec(self.name, CONTAINER, argv)
        with _streams_lock:
            _open_streams.add(stream)
            _start_keeping_alive()
        return stream

    def _restart_shell(self, *, hung: bool) -> Stream:
        # The old one is closed last, or it would take that for the driver's end.
        with closing(self._held) as old:
            with suppress(TimeoutError):
                while not hung and old.receive(_REPORT_SECONDS):
                    pass
            if hung or old.exited:
                with suppress(InfrastructureError, OSError):
                    self._shell = self._new_shell("kill -9 -1; ")
                    self._exchange("run", "true", 10, b"", 1)
                    return self._shell
        raise self._cause_of_death(seen_to_exit=old.exited)

    def _cause_of_death(self, *, seen_to_exit: bool) -> FairtrialError:
        """A pod that is deleted or evicted loses its shell before its status says so."""
        deadline, pod = time.monotonic() + _REPORT_SECONDS, self._pods.get(self.name)
        with closing(self._pods.states(pod, deadline)) as states:
            for pod in states:
                if pod["status"]["phase"] != "Running":
                    return _whose_fault(pod, seen_to_exit=seen_to_exit)
        if time.monotonic() < deadline:
            return InfrastructureError(f"the pod {self.name} was deleted from outside")
        if seen_to_exit and self._held.exited and not _disrupted(pod or {}):
            return SandboxWrecked("the sandbox's shell no longer starts")
        return InfrastructureError(f"the connection to the pod {self.name} was lost")

    def stream(self, command: str) -> Stream:
        *program, script = stream_argv(command, self.workdir)
        # containerd ends a process's input as soon as either of its outputs is closed.
        stream = self._exec([*program, f"exec 9>&2; {script}"])
        stream.send(b"\n")
        return stream

    def close(self) -> None:
        self._pods.discard(self.name)
        self._held.close()


def _whose_fault(pod: Json, *, seen_to_exit: bool) -> FairtrialError:
    status = pod["status"]
    if _OVER_ITS_OWN_LIMIT.search(status.get("message", "")):
        return SandboxWrecked(f"the sandbox filled its disk: {status['message']}")
    if status.get("reason") or _disrupted(pod):
        cause = f"{status.get('reason', 'disrupted')}: {status.get('message', '')}"
        return InfrastructureError(f"the pod {pod['metadata']['name']} was ended ({cause})")
    ended = [*containers(pod)][-1]["state"].get("terminated", {})
    if ended.get("reason") == "OOMKilled":
        return SandboxWrecked("the sandbox ran out of memory")
    # Its first process exits with 0 only when told to from inside, or when its time is up.
    if seen_to_exit and ended.get("exitCode") == 0:
        return SandboxWrecked("the sandbox was ended from inside")
    return InfrastructureError(f"the pod {pod['metadata']['name']} was stopped from outside")


def _disrupted(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any(
        each["type"] == "DisruptionTarget" and each["status"] == "True" for each in conditions
    )


@cache
def _start_keeping_alive() -> None:
    def keep_alive() -> None:
        while True:
            time.sleep(_KEEP_ALIVE_SECONDS)
            with _streams_lock:
                streams = list(_open_streams)
            while streams:
                streams.pop().keep_alive()

    in_background(keep_alive)
