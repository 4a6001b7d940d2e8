"""Builds all that a Harbor task runs on, and opens the agent's machine."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from fairtrial.images.builder import Builder, runtime_layer
from fairtrial.images.environment import Environment, Image, Runtime, RuntimeRecipe
from fairtrial.images.layers import Layer
from fairtrial.images.recipes import Recipe
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.network.recording import Recording
from fairtrial.runner.sandbox.opener import SandboxOpener
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.verifiers.harbor.grader_image import AGENT, GraderNotes, recorded, stored_with
from fairtrial.runner.verifiers.harbor.machine import Fleet, Machine
from fairtrial.runner.verifiers.harbor.place import Place, filled_in, resolve
from fairtrial.runner.verifiers.harbor.steps import mcp_entry
from fairtrial.runner.workspace.sandboxes import SPARE_SECONDS, TaskSandboxes
from fairtrial.suites.formats.harbor.task import HarborTask
from fairtrial.suites.task import Problem

# Raise it to have every grader recorded again.
_RECORDING_FORMAT = "1"
# A disputed step runs its tests up to this many times.
_MOST_GRADINGS = 4


@dataclass(frozen=True, kw_only=True)
class HarborSandboxes(TaskSandboxes):
    harbor: HarborTask
    places: Mapping[str, Place]
    fleet: Fleet
    grader_image: Image
    notes: GraderNotes
    recording: Recording

    has_own_layers = True

    @classmethod
    def build(
        cls,
        problem: Problem,
        recipe: Recipe,
        builder: Builder,
        limits: SessionLimits,
        opener: SandboxOpener,
    ) -> "HarborSandboxes":
        task: HarborTask = problem.key.verifier_options["task"]
        # A variable that the user has not allowed is refused here, before anything is built.
        for step in task.steps:
            filled_in(step.verifier.env | step.agent.env, opener.allowed)
        for server in task.site.table.mcp_servers:
            mcp_entry(server, opener.allowed)
        sites = {AGENT: task.site} | {
            step.name: step.separate for step in task.steps if step.separate
        }
        places = {
            key: resolve(site, builder, opener.backend, opener.allowed)
            for key, site in sites.items()
        }
        seconds = sum(
            2 * (step.agent.timeout or limits.timeout)
            + _MOST_GRADINGS * (step.verifier.timeout or 0)
            for step in task.steps
        )
        toolbox = builder.runtime(RuntimeRecipe())
        fleet = Fleet(opener, toolbox, limits, opener.allowed, seconds + SPARE_SECONDS)
        variables = {"task": problem.content_hash, "format": _RECORDING_FORMAT}
        layer = Layer(
            "grader", places[AGENT].source, variables, partial(recorded, task, places, fleet)
        )
        grader = builder.image(layer)
        notes, recording = stored_with(grader, places[AGENT], fleet, builder.cache)
        places = {
            key: replace(place, image=replace(place.image, defaults=notes.defaults[key]))
            for key, place in places.items()
        }
        main, built = places[AGENT], [each for place in places.values() for each in place.layers]
        return cls(
            problem.task,
            recipe,
            Environment(main.image.ref, grader.id, main.workdir, source=grader),
            limits,
            opener,
            layers=(runtime_layer(RuntimeRecipe()), *built, layer),
            toolbox=toolbox,
            neighbours=tuple(main.neighbours),
            harbor=task,
            places=places,
            fleet=fleet,
            grader_image=grader,
            notes=notes,
            recording=recording,
        )

    @contextmanager
    def open(
        self, *, grading: bool = False, runtime: Runtime | None = None, waiting: float = 0
    ) -> Iterator[Machine]:
        fleet = replace(self.fleet, lifetime=self.fleet.lifetime + waiting)
        with fleet.booted(self.places[AGENT], runtime) as machine:
            yield machine

    def open_for_inspection(self) -> AbstractContextManager[Sandbox]:
        """Without the variables and sidecars that the user allowed, which would look like leaks."""
        place = self.places[AGENT]
        return self.fleet.bare(replace(place, main=replace(place.main, env={})))
