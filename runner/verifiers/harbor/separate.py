"""Grading in a verifier's own container, which gets the task's artifacts and nothing else."""

import posixpath
from contextlib import ExitStack, suppress

from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.verifiers.harbor.compose import MAIN
from fairtrial.runner.verifiers.harbor.machine import Machine
from fairtrial.runner.verifiers.harbor.place import Place
from fairtrial.runner.verifiers.harbor.testing import GraderRun, run_tests
from fairtrial.suites.formats.harbor.settings import Artifact
from fairtrial.suites.formats.harbor.task import Step

_ALWAYS = Artifact(source="/logs/artifacts")


def run_collect_hooks(machine: Machine, step: Step) -> None:
    """As in Harbor, a hook that fails is passed over."""
    for hook in sorted(step.collect, key=lambda each: each.service != MAIN):
        if hook.service == MAIN:
            machine.as_user(hook.user).exec(hook.command, timeout=hook.timeout_sec)
        elif machine.sidecars:
            with suppress(KeyError):
                machine.sidecars.run(hook.service, hook.command, hook.user, hook.timeout_sec)


def run_separately(machine: Machine, step: Step, place: Place, gateway: Gateway) -> GraderRun:
    is_listed = any(each.source.rstrip("/") == _ALWAYS.source for each in step.artifacts)
    with machine.fleet.booted(place) as verifier:
        for artifact in step.artifacts if is_listed else (_ALWAYS, *step.artifacts):
            path = posixpath.normpath(posixpath.join(machine.workdir, artifact.source))
            with ExitStack() as stack:
                if artifact.service == MAIN:
                    packing = machine.files.packed([path], whole=True, exclude=artifact.exclude)
                elif machine.sidecars:
                    packing = machine.sidecars.packed(artifact.service, path)
                else:
                    continue
                below = "/" if artifact.service == MAIN else posixpath.dirname(path)
                verifier.files.unpack(stack.enter_context(packing), [path], whole=True, below=below)
        return run_tests(verifier, step, gateway)
