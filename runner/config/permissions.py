"""`--allow`: the requests of a task that the user has agreed to."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fairtrial.errors import InputError, TaskError
from fairtrial.hosts import host_pattern


@dataclass(frozen=True)
class Permissions:
    entries: frozenset[str] = frozenset()
    hosts: tuple[str, ...] = ()
    # Read where the command was given, so that remote workers get the same values.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(given: Iterable[str]) -> "Permissions":
        entries, hosts, variables = set(), [], dict[str, str]()
        for entry in given:
            kind, _, subject = entry.partition(":")
            kind, subject = kind.strip().lower(), subject.strip()
            if kind == "env" and subject:
                variables |= {subject: os.environ[subject]} if subject in os.environ else {}
            elif kind == "mount" and subject.startswith("/"):
                subject = os.path.normpath(subject)
            elif kind == "host":
                try:
                    hosts.append(host_pattern(subject))
                except ValueError as error:
                    raise InputError(f"--allow: {error}") from None
            elif kind != "privileges" or subject:
                forms = "env:NAME, host:HOST, mount:/PATH or privileges"
                raise InputError(f"--allow: expected {forms}, not {entry!r}")
            entries.add(f"{kind}:{subject}".removesuffix(":"))
        return Permissions(frozenset(entries), tuple(hosts), variables)

    def require(self, entry: str, request: str) -> None:
        if entry not in self.entries:
            raise TaskError("suite", f"it asks for {request}; to agree, pass --allow {entry}")

    def variable(self, name: str, fallback: str | None) -> str:
        """A variable that is not allowed counts as unset."""
        if (value := self.variables.get(name, fallback)) is None:
            self.require(f"env:{name}", f"this machine's variable {name}")
            raise TaskError("suite", f"it needs the variable {name}, which is not set")
        return value
