"""The [agents.NAME] tables of the configuration file, and the presets that have the same form."""

from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from fairtrial.errors import InputError, suggestion
from fairtrial.files import with_home
from fairtrial.readers import read_toml
from fairtrial.records import Frozen, Record
from fairtrial.runner.config.options import VariantOptions

MAX_AGENT_FILE = 8 * 2**20


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, (int, float)) else value


def _destination(path: str) -> str:
    if ".." in PurePosixPath(path).parts or not path.isprintable() or path.endswith("/"):
        raise ValueError("expected a file's path, without '..'")
    return path


Script = Annotated[str, AfterValidator(lambda text: text.replace("\r\n", "\n").strip())]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class AgentDefinition(Frozen):
    extends: str | None = None
    command: Script = ""
    install: Script = ""
    python: str = "3.11"
    conda: tuple[str, ...] = ()
    # By default `--model`; "none" for an agent that calls no model whatever that is.
    model: str | None = None
    needs_model: bool = False
    non_root: bool = False
    # Whether the command keeps its own history from one follow-up to the next.
    remembers: bool = False
    env: dict[Variable, Annotated[str, BeforeValidator(_as_text)]] = Field({})
    # Where in the sandbox -> which file, relative to the configuration file.
    files: dict[Annotated[str, AfterValidator(_destination)], str] = Field({})


@cache
def _presets() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("presets.toml"))


def agent_names(options: VariantOptions) -> list[str]:
    return list(options.agents | _presets())


def where_defined(name: str, options: VariantOptions) -> str:
    return f"{options.config or 'fairtrial.toml'}: [agents.{name}]"


def agent_definition(
    name: str, options: VariantOptions, extended_by: tuple[str, ...] = ()
) -> AgentDefinition:
    """With all that it inherits. A table can extend the preset of its own name."""
    if name in options.agents and name not in extended_by:
        own = Record(where_defined(name, options), options.agents[name]).parse(AgentDefinition)
    elif name in _presets():
        own = AgentDefinition(**_presets()[name])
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
    merged = {"env": parent.env | own.env, "files": parent.files | own.files}
    return parent.model_copy(update=own.model_dump(exclude_unset=True) | merged)


def read_files(name: str, definition: AgentDefinition, options: VariantOptions) -> dict[str, bytes]:
    folder = options.config.parent if options.config else Path()
    contents = {}
    for destination, source in definition.files.items():
        path = folder / with_home(Path(source))
        where = f"{where_defined(name, options)}: files: {path}"
        try:
            with path.open("rb") as file:
                contents[destination] = file.read(MAX_AGENT_FILE + 1)
        except OSError as error:
            raise InputError(f"{where}: {error.strerror}") from None
        if len(contents[destination]) > MAX_AGENT_FILE:
            raise InputError(f"{where}: over {MAX_AGENT_FILE // 2**20} MiB; use `install` for it")
    return contents
