"""The [agents.NAME] tables of the configuration file, and the presets that have the same form."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fairtrial.errors import InputError, suggestion
from fairtrial.hosts import HostPattern
from fairtrial.readers import read_toml
from fairtrial.records import Frozen, Record
from fairtrial.runner.agents.ablation.files import destination
from fairtrial.runner.config.options import VariantOptions
from fairtrial.runner.models.tables import Variable

_VERSION = re.compile(r"\$VERSION\b|\$\{VERSION\}")


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, (int, float)) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Script = Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n").strip())]
Word = Annotated[str, BeforeValidator(_as_text), Field(pattern=r"^[^\x00]*$")]
SandboxPath = Annotated[str, AfterValidator(destination)]


class AgentDefinition(Frozen):
    extends: str | None = None
    command: Script = ""
    args: tuple[Word, ...] = ()
    install: Script = ""
    # Replaces $VERSION in `install`.
    version: Annotated[str, Field(pattern=r"^[\w.!/-]+$")] | None = None
    # A folder, or FOLDER@REVISION, in which `install` runs.
    source: str | None = None
    python: str = "3.11"
    conda: tuple[str, ...] = ()
    # By default `--model`; "none" for an agent that calls no model whatever that is.
    model: str | None = None
    needs_model: bool = False
    # Patterns for the other models that it may call.
    side_models: tuple[str, ...] | None = None
    non_root: bool = False
    # `open`, `packages` or hosts. By default, what the task grants.
    network: Annotated[tuple[HostPattern, ...] | None, BeforeValidator(_as_list)] = None
    # Whether the command keeps its own history from one follow-up to the next.
    remembers: bool = False
    env: dict[Variable, Word] = Field({})
    # Variables that it gets from the driver's environment.
    secrets: tuple[Variable, ...] = ()
    # A path in the sandbox, and its file or folder relative to the configuration file.
    files: dict[SandboxPath, str | Literal[False]] = Field({})
    keep: tuple[SandboxPath, ...] = ()
    # Where `file:`, `skill:` and `mcp:` put things.
    instructions: SandboxPath | None = None
    skills: SandboxPath | Literal[False] = "~/.agents/skills"
    mcp: SandboxPath | Literal[False] = "~/.agents/mcp.json"

    @property
    def install_script(self) -> str:
        return _VERSION.sub(self.version, self.install) if self.version else self.install

    @property
    def uses_version(self) -> bool:
        return bool(_VERSION.search(self.install))

    @property
    def has_preset_command(self) -> bool:
        return any(self.command == preset.command for preset in _presets().values())


@cache
def _presets() -> dict[str, AgentDefinition]:
    here, presets = Path(__file__).parent, {}
    for name, table in read_toml(here / "presets.toml").items():
        files = {path: str(here / source) for path, source in table.get("files", {}).items()}
        presets[name] = AgentDefinition(**table | {"files": files})
    return presets


def agent_names(options: VariantOptions) -> list[str]:
    return list(dict.fromkeys([*options.agents, *_presets()]))


def where_defined(name: str, options: VariantOptions) -> str:
    return f"{options.config or 'fairtrial.toml'}: [agents.{name}]"


def agent_definition(
    name: str, options: VariantOptions, extended_by: tuple[str, ...] = ()
) -> AgentDefinition:
    """With all that it inherits. A table with a preset's name and no command extends it."""
    if name in options.agents and name not in extended_by:
        own = Record(where_defined(name, options), options.agents[name]).parse(AgentDefinition)
        if name in _presets() and not (own.command or own.extends):
            own = own.model_copy(update={"extends": name})
    elif name in _presets():
        own = _presets()[name]
    else:
        where = (
            f"{where_defined(extended_by[-1], options)}: extends" if extended_by else "--variants"
        )
        if name in extended_by:
            raise InputError(f"{where}: {' -> '.join([*extended_by, name])} goes in a circle")
        names = agent_names(options)
        raise InputError(
            f"{where}: no agent is named {name!r}{suggestion(name, names)}; "
            f"known: {', '.join(names)}. Define one under [agents.NAME] in fairtrial.toml"
        )
    if own.extends is None:
        return own
    parent = agent_definition(own.extends, options, (*extended_by, name))
    merged: dict[str, Any] = {"env": parent.env | own.env, "files": parent.files | own.files}
    merged["secrets"] = (*parent.secrets, *own.secrets)
    merged["args"] = own.args if own.command else parent.args + own.args
    if own.install and not (own.version or own.uses_version):
        merged["version"] = None
    return parent.model_copy(update=own.model_dump(exclude_unset=True) | merged)
