"""The changes `file:`, `without:`, `skill:` and `mcp:`, and the `files` of an agent's table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fairtrial.errors import InputError
from fairtrial.files import with_home
from fairtrial.runner.agents.ablation.files import Placement, destination, placements
from fairtrial.runner.agents.ablation.mcp import McpServer, configuration, read_servers

FILE_CHANGES = ("file:", "without:", "skill:", "mcp:")
INSTRUCTIONS = "AGENTS.md"


@dataclass(frozen=True)
class Locations:
    """Where an agent looks. None means that it has no such thing."""

    # A file that it reads in place of AGENTS.md, if the repository has that one too.
    instructions: str | None = None
    skills: str | None = None
    mcp: str | None = None


@dataclass
class FileChanges:
    locations: Locations = Locations()
    placed: list[Placement] = field(default_factory=list)
    # These three are keyed by the change, as the report names it.
    texts: dict[str, list[bytes]] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    servers: dict[str, list[McpServer]] = field(default_factory=dict)
    # What other variants remove. That matters only if this one would have read it.
    watched: tuple[str, ...] = ()
    # The task's own, which are no change of the variant's.
    offered_servers: list[McpServer] = field(default_factory=list)

    @property
    def all_servers(self) -> list[McpServer]:
        own = [server for group in self.servers.values() for server in group]
        return list({server.name: server for server in self.offered_servers + own}.values())

    @property
    def placements(self) -> list[Placement]:
        servers = self.all_servers
        files = [file for server in servers for file in server.files]
        mcp = [configuration(servers, self.locations.mcp)] if servers and self.locations.mcp else []
        return [*self.placed, *files, *mcp]

    @property
    def identity(self) -> dict[str, str]:
        digests: dict[str, list[str]] = {}
        # An extension only repeats a file that is placed anyway.
        for placement in (each for each in self.placements if each.action != "extend"):
            digests.setdefault(placement.path, []).append(placement.digest)
        return {path: ", ".join(each) for path, each in digests.items()}

    def add_table(self, files: Mapping[str, str | bool], folder: Path, where: str) -> None:
        for path, source in files.items():
            if isinstance(source, str):
                found = placements(folder / with_home(Path(source)), path, where)
                # Programs and settings do their work without ever being shown to the model.
                prose = [
                    each.data
                    for each in found
                    if each.path.endswith("/SKILL.md") or (each.path == path and path[-3:] == ".md")
                ]
                self._put(f"file:{path}", found, prose)
            else:
                self._remove(path)

    def add(self, changes: Iterable[str], variant: str) -> None:
        for change in changes:
            kind, _, given = change.partition(":")
            where = f"{variant}: {change}" if change != variant else variant
            try:
                if not given:
                    raise ValueError("expected a path after the colon")
                if kind == "file":
                    self._add_file(change, given, where)
                elif kind == "without":
                    self._remove(destination(given))
                elif kind == "skill":
                    self._add_skills(change, with_home(Path(given)), where)
                else:
                    self._add_servers(change, with_home(Path(given)))
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None

    def _add_file(self, change: str, given: str, where: str) -> None:
        source, _, path = given.partition("=")
        found = placements(with_home(Path(source)), destination(path or _usual_path(source)), where)
        self._put(change, found, [each.data for each in found])

    def _put(self, change: str, found: list[Placement], texts: list[bytes]) -> None:
        self.placed += found
        if texts:
            self.texts[change] = texts
        if (preferred := self.locations.instructions) and found[0].path == INSTRUCTIONS:
            self.placed.append(Placement(preferred, b"\n" + found[0].data, "extend"))

    def _remove(self, path: str) -> None:
        self.placed.append(Placement(path, action="remove"))
        self.removed[f"without:{path}"] = path

    def _add_skills(self, change: str, folder: Path, where: str) -> None:
        if not self.locations.skills:
            raise ValueError("this agent has no skills")
        one = (folder / "SKILL.md").is_file()
        path = PurePosixPath(self.locations.skills, folder.resolve().name if one else "")
        found = placements(folder, str(path), where)
        if not (texts := [each.data for each in found if each.path.endswith("/SKILL.md")]):
            raise ValueError("expected a folder with a SKILL.md, or a folder of such folders")
        self._put(change, found, texts)

    def _add_servers(self, change: str, path: Path) -> None:
        if not self.locations.mcp:
            raise ValueError("this agent cannot use MCP servers")
        self.servers[change] = read_servers(path)


def _usual_path(source: str) -> str:
    """The top of the workspace, except for a path such as `.claude/settings.json`."""
    path = PurePosixPath(source)
    top = path.parts[0] if path.parts else ""
    return str(path) if top.startswith(".") and top not in ("..", ".fairtrial") else path.name
