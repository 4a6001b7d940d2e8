"""Reads a file of MCP servers, and writes it again in the form that an agent reads."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, model_validator

from fairtrial.errors import InputError
from fairtrial.readers import json_records
from fairtrial.records import Frozen
from fairtrial.runner.agents.ablation.files import Placement, placements, shell_path

# It holds each server's own files, and a copy of what the agent sends to that server.
FOLDER = "~/.fairtrial-mcp"


class _Entry(Frozen, extra="ignore"):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    type: str = "http"
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> "_Entry":
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        return self


class _ServerFile(Frozen, extra="ignore"):
    mcpServers: dict[str, _Entry] = Field(
        min_length=1, validation_alias=AliasChoices("mcpServers", "servers")
    )


@dataclass(frozen=True)
class McpServer:
    name: str
    # Its entry under `mcpServers`.
    entry: dict[str, Any]
    files: tuple[Placement, ...] = ()

    @property
    def log(self) -> str:
        """A shell word for the file that holds what the agent has sent to it."""
        return _in_folder(f"{self.name}.log")


def read_servers(path: Path) -> list[McpServer]:
    servers = []
    for record in json_records(path):
        for name, entry in record.parse(_ServerFile).mcpServers.items():
            if not name.replace("-", "").replace("_", "").isalnum():
                raise InputError(f"{path}: {name!r}: a name is of letters, digits, '-' and '_'")
            remote = {"type": entry.type, "url": entry.url, "headers": entry.headers}
            servers.append(McpServer(name, remote) if entry.url else _local(name, entry, path))
    if not servers:
        raise InputError(f'{path}: expected {{"mcpServers": {{"NAME": {{"command": ...}}}}}}')
    return servers


def _local(name: str, entry: _Entry, path: Path) -> McpServer:
    """A file beside the configuration that the command names goes into the sandbox with it."""
    words, files = [], []
    for number, word in enumerate((entry.command, *entry.args)):
        source = path.parent / word
        inside = f"{name}/{number}/{source.name}"
        # An absolute command, such as /usr/bin/python3, is the sandbox's own.
        if os.path.isfile(source) and (number or not os.path.isabs(word)):  # noqa: PTH113, PTH117
            files += placements(source, f"{FOLDER}/{inside}", str(path))
            words.append(_in_folder(inside))
        else:
            words.append(shlex.quote(word))
    log = McpServer(name, {}).log
    script = f"mkdir -p {_in_folder('')}; exec {' '.join(words)} < <(tee -a {log})"
    return McpServer(name, {"command": "bash", "args": ["-c", script], "env": entry.env}, (*files,))


def _in_folder(path: str) -> str:
    return shell_path(f"{FOLDER}/{path}")


def configuration(servers: list[McpServer], path: str) -> Placement:
    """A TOML file is Codex's, and any other has the common JSON form."""
    if not path.endswith(".toml"):
        entries = {server.name: server.entry for server in servers}
        return Placement(path, json.dumps({"mcpServers": entries}).encode())
    lines = [""]
    for server in servers:
        lines += [f"[mcp_servers.{server.name}]", "required = true"]
        names = {"command": "command", "args": "args", "env": "env", "url": "url"}
        for name, field in (names | {"headers": "http_headers"}).items():
            if value := server.entry.get(name):
                text = json.dumps(value, ensure_ascii=False, separators=(", ", " = "))
                lines.append(f"{field} = {text}")
    return Placement(path, "\n".join([*lines, ""]).encode(), "append")
