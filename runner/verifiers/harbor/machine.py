"""A running environment of a task: its sandbox, with its entry point and sidecars started."""

import itertools
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass

from fairtrial.errors import TaskError
from fairtrial.images.environment import Image, Runtime
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.network.access import connected
from fairtrial.runner.network.grant import Grant
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.sandbox.opener import SandboxOpener
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxSpec
from fairtrial.runner.sandbox.sidecars import Sidecars
from fairtrial.runner.sandbox.view import SandboxView, UserView
from fairtrial.runner.verifiers.harbor.files import Files
from fairtrial.runner.verifiers.harbor.place import Place
from fairtrial.suites.formats.harbor.settings import Healthcheck
from fairtrial.suites.formats.harbor.task import network_of
from fairtrial.text import last_line

_LOG_FOLDERS = "/logs/agent /logs/verifier /logs/artifacts"
_STARTED = '"$FAIRTRIAL_SCRATCH/entry-point-done"'
# Docker does not wait for an entry point at all. One that never runs its arguments gets this long.
_ENTRY_POINT_SECONDS = 10


class Machine(SandboxView):
    """Its own commands run as root."""

    def __init__(self, inner: Sandbox, place: Place, fleet: "Fleet", sidecars: Sidecars | None):
        super().__init__(inner, {})
        self.place, self.fleet, self.sidecars = place, fleet, sidecars
        self.files = Files(inner, fleet.toolbox)
        # Whatever has a later ctime was changed after the image was made.
        self.started = 0

    def as_user(self, user: str | None, env: Mapping[str, str] = {}) -> Sandbox:
        default = self.place.main.user or self.place.image.defaults.user
        return UserView(self.inner, user or default, self.fleet.toolbox, env)

    @contextmanager
    def online(self, view: Sandbox, network: tuple[str, ...]) -> Iterator[Sandbox]:
        """For the task's own commands, which get the network that the task gives them."""
        grant = Grant.of(network, self.fleet.allowed.hosts)
        gateway, toolbox = Gateway(grant), self.fleet.toolbox
        with (
            connected(view, toolbox, gateway, self.place.neighbours)
            if grant
            else nullcontext(view) as reaching
        ):
            yield reaching

    def await_health(self, check: Healthcheck, sandbox: Sandbox) -> None:
        began, failures = time.monotonic(), itertools.count(1)
        while (done := sandbox.exec(check.command, timeout=check.timeout_sec)).status:
            is_starting = time.monotonic() - began < check.start_period_sec
            if not is_starting and next(failures) >= check.retries:
                reason = f"its health check failed (exit {done.status}): {last_line(done.text)}"
                raise TaskError("healthcheck", reason, done.output)
            time.sleep(check.start_interval_sec if is_starting else check.interval_sec)

    def boot(self) -> None:
        place, table = self.place, self.place.site.table
        self.started = self.files.now()
        if table.docker_image and not ("Dockerfile" in place.site.context or place.site.compose):
            self.files.upload(place.site.context.archive(), self.workdir)
        for archive in place.main.copies.values():
            self.files.upload(archive, "/")
        if self.sidecars:
            self.sidecars.start(self.inner, time.monotonic() + table.build_timeout_sec)
        entry_point = place.main.entrypoint
        entry_point = list(place.image.defaults.entrypoint) if entry_point is None else entry_point
        if not (entry_point or table.healthcheck):
            return
        with self.online(self.as_user(None), network_of(table)) as sandbox:
            if entry_point:
                sleeper = shlex.join(["sh", "-c", f": >{_STARTED}; exec sleep infinity"])
                sandbox.exec(
                    f"{shlex.join(entry_point)} {sleeper} </dev/null >/dev/null 2>&1 &\n"
                    f"until [ -e {_STARTED} ] || ! kill -0 $! || ((SECONDS - ${{began:=$SECONDS}} >"
                    f" {_ENTRY_POINT_SECONDS})); do sleep 0.05; done"
                )
            if table.healthcheck:
                self.await_health(table.healthcheck, sandbox)


@dataclass(frozen=True)
class Fleet:
    """Opens the machines of one task."""

    opener: SandboxOpener
    toolbox: Runtime
    limits: SessionLimits
    allowed: Permissions
    lifetime: float

    @contextmanager
    def booted(
        self, place: Place, runtime: Runtime | None = None, image: Image | None = None
    ) -> Iterator[Machine]:
        with ExitStack() as stack:
            sidecars = None
            if place.sidecars or place.main.host_config:
                sidecars = self.opener.backend.sidecars(place.main, place.sidecars)
                stack.callback(sidecars.close)
            machine = stack.enter_context(self.bare(place, image, runtime, sidecars))
            machine.boot()
            yield machine

    @contextmanager
    def bare(
        self,
        place: Place,
        image: Image | None = None,
        runtime: Runtime | None = None,
        sidecars: Sidecars | None = None,
    ) -> Iterator[Machine]:
        """Nothing is started in it. With `sidecars`, it is on their network."""
        table = place.site.table
        spec = SandboxSpec(
            image=(image or place.image).ref,
            workdir=place.workdir,
            memory=table.memory_mb * 2**20 if table.memory_mb else self.limits.memory,
            cpus=table.cpus or self.limits.cpus,
            lifetime=self.lifetime,
            env=tuple(place.main.env.items()),
            runtimes=tuple(dict.fromkeys(filter(None, [self.toolbox, runtime]))),
            administrable=True,
            gpus=place.main.gpus,
            host_config=sidecars.host_config if sidecars else {},
        )

        def make_folders(new: Sandbox) -> None:
            new.exec(
                f"mkdir -p {shlex.quote(place.workdir)} {_LOG_FOLDERS}; chmod 777 {_LOG_FOLDERS}"
            )

        with closing(self.opener.open(spec, make_folders)) as sandbox:
            yield Machine(sandbox, place, self, sidecars)
