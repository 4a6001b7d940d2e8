"""`agent:NAME`: a command that runs in the sandbox, with a proxy to its model if it has one."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairtrial.credentials import remember
from fairtrial.errors import InputError
from fairtrial.hashing import code_digest, digest
from fairtrial.images.environment import RuntimeRecipe
from fairtrial.records import Record
from fairtrial.runner import identity
from fairtrial.runner.agents.ablation.changes import FileChanges, Locations
from fairtrial.runner.agents.outside.agent import OutsideAgent
from fairtrial.runner.agents.outside.definition import AgentDefinition, where_defined
from fairtrial.runner.agents.outside.environment import PROXY_VARIABLES
from fairtrial.runner.agents.outside.routing import Routing
from fairtrial.runner.agents.outside.source import packed_source
from fairtrial.runner.agents.protocol import Briefing
from fairtrial.runner.config.options import VariantOptions
from fairtrial.runner.models.providers import PROVIDERS
from fairtrial.runner.models.spec import ModelSpec

# These count toward a variant's identity by what they lead to, or not at all.
_INDIRECT = {
    *("extends", "env", "files", "model", "version", "source"),
    *("keep", "instructions", "skills", "mcp", "secrets"),
}
# Of a model's identity, the name is recorded apart, and the agent tracks its own context.
_UNUSED = ("name", "context")


@dataclass(frozen=True)
class OutsideVariant:
    name: str
    setup: AgentDefinition
    changes: FileChanges
    routing: Routing | None
    rate_limits: bool = False
    # A tar archive of the agent's own code.
    source: bytes = field(default=b"", repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    simulated = False
    needs_reference = False

    @property
    def definition(self) -> Mapping[str, Any]:
        setup = self.setup
        plain = setup.model_dump(mode="json", exclude=_INDIRECT, exclude_defaults=True)
        if setup.has_preset_command:
            del plain["command"]  # It is fairtrial's own code, and `code` covers it.
        model: dict[str, Any] = dict(self.routing.main.identity) if self.routing else {}
        optional = {
            "install": setup.install_script,
            "source": self.source and hashlib.sha256(self.source).hexdigest(),
            "settings": {k: v for k, v in model.items() if v is not None and k not in _UNUSED},
        }
        return (
            plain
            | {name: value for name, value in optional.items() if value}
            | {
                "kind": "outside",
                "model": model.get("name"),
                # People put secrets in variables, so the run's record gets none of the values.
                "env": identity.variables(setup.env),
                "files": self.changes.identity,
                "rate_limits": self.rate_limits,
            }
        )

    @property
    def code(self) -> str:
        launch = code_digest(Path(__file__).parent / "in_sandbox" / "launch.sh")
        return digest([launch, self.setup.command]) if self.setup.has_preset_command else launch

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.routing.main] if self.routing else []

    @property
    def runtime(self) -> RuntimeRecipe | None:
        """The relay and the change of user run on the runtime's Python too."""
        setup = self.setup
        if (
            setup.install
            or setup.conda
            or setup.non_root
            or setup.network
            or self.routing
            or self.source
        ):
            return RuntimeRecipe(setup.install_script, setup.python, setup.conda, self.source)
        return None

    @property
    def network(self) -> tuple[str, ...] | None:
        return self.setup.network

    def agent(self, briefing: Briefing) -> OutsideAgent:
        setup = self.setup.model_copy(update={"env": self.setup.env | dict(self.secrets)})
        return OutsideAgent(briefing, setup, self.changes, self.routing, self.rate_limits)


def outside_variant(
    name: str, agent: str, setup: AgentDefinition, routing: Routing | None, options: VariantOptions
) -> OutsideVariant:
    where = where_defined(agent, options)
    if not setup.command:
        raise InputError(f"{where}: command: missing")
    if setup.version and not setup.uses_version:
        raise InputError(f"{where}: version: `install` does not use $VERSION")
    if setup.needs_model and not routing:
        raise InputError(f"{name} needs a real model: pass --model openai/NAME or anthropic/NAME")
    if routing and PROVIDERS[routing.main.provider].proxy_path is None:
        raise InputError(
            f"{name}: the proxy cannot reach {routing.main.provider}/. Name the model "
            "openai/ or anthropic/, with the base_url at which that cloud serves the same API"
        )
    for variable in sorted({*setup.env, *setup.secrets} & set(PROXY_VARIABLES)) if routing else ():
        raise InputError(
            f"{where}: env: {variable} is set by fairtrial, which meters the agent's calls. Give "
            "the agent a `model` that has its own base_url and key_env under [models]"
        )
    folder = options.config.parent if options.config else Path()
    changes = FileChanges(Locations(setup.instructions, setup.skills or None, setup.mcp or None))
    changes.add_table(setup.files, folder, f"{where}: files")
    source = packed_source(setup.source, folder, f"{where}: source") if setup.source else b""
    for variable in setup.secrets:
        if not os.environ.get(variable):
            raise InputError(f"{where}: secrets: {variable} is not set")
    secrets = {variable: os.environ[variable] for variable in setup.secrets}
    remember(*secrets.values())
    return OutsideVariant(name, setup, changes, routing, source=source, secrets=secrets)


def at_version(setup: AgentDefinition, version: str, where: str) -> AgentDefinition:
    """For `+version:`. An agent with a `source` takes it as a git revision."""
    if setup.source:
        folder = setup.source.rpartition("@")[0] or setup.source
        return setup.model_copy(update={"source": f"{folder}@{version}"})
    checked = Record(where, {"version": version}).parse(AgentDefinition)
    return setup.model_copy(update={"version": checked.version})
