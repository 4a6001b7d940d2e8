"""The variant of an agent that is a registered Python class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairtrial.hashing import class_digest
from fairtrial.runner.agents.protocol import Agent, Briefing
from fairtrial.runner.models.spec import ModelSpec


@dataclass(frozen=True)
class ClassVariant:
    name: str
    # The name under which the class is registered.
    kind: str
    agent_class: type[Agent]
    models: tuple[ModelSpec, ...] = ()
    simulated = False
    runtime = None
    network = None

    @property
    def definition(self) -> Mapping[str, Any]:
        models = {"models": [spec.identity for spec in self.models]} if self.models else {}
        return {"kind": self.kind, **models}

    @property
    def code(self) -> str:
        built_in = self.agent_class.__module__.startswith("fairtrial.")
        return "" if built_in else class_digest(self.agent_class)

    @property
    def needs_reference(self) -> bool:
        return self.agent_class.needs_reference

    def agent(self, briefing: Briefing) -> Agent:
        return self.agent_class(briefing)
