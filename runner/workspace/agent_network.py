"""Decides what an agent may reach: what it asks for or else its task grants, under `--network`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fairtrial.images.environment import Runtime
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.trace import Trace
from fairtrial.runner.workspace.sandboxes import TaskSandboxes
from fairtrial.suites.task import Task


class AgentNetwork:
    def __init__(
        self,
        sandboxes: TaskSandboxes,
        sandbox: Sandbox,
        runtime: Runtime | None,
        wanted: tuple[str, ...] | None,
    ) -> None:
        self._sandboxes, self._sandbox, self._wanted = sandboxes, sandbox, wanted
        self._toolbox = sandboxes.toolbox or runtime
        self._package_managers: str | None = None

    @contextmanager
    def during(self, task: Task, view: Sandbox, trace: Trace) -> Iterator[Sandbox]:
        entries = task.network if self._wanted is None else self._wanted
        most, toolbox = self._sandboxes.limits.network, self._toolbox
        if not (entries and toolbox) or most == "none":
            yield view
            return
        # Only sessions that have a network pay for these imports.
        from fairtrial.runner.network import access
        from fairtrial.runner.network.grant import Grant

        named = (*self._sandboxes.opener.allowed.hosts, *Grant.of(self._wanted or ()).hosts)
        grant = replace(Grant.of(entries, named), withheld=(task.project,) if task.project else ())
        if grant.packages or grant.withheld or most == "packages":
            # Asked once, before an agent could point a package manager elsewhere.
            if self._package_managers is None:
                self._package_managers = access.ask_package_managers(self._sandbox, toolbox)
            grant = access.with_indexes(grant, self._package_managers)
        grant = grant.only_indexes() if most == "packages" else grant
        with access.granted(view, toolbox, grant, trace, self._sandboxes.neighbours) as online:
            yield online
