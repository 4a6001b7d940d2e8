"""How everything that can be named in a run gets its name, whether it is built in or not."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fairtrial.runner.agents.built_in.guards.hooks import Guard
from fairtrial.runner.agents.protocol import Agent, Metric
from fairtrial.runner.sandbox.protocol import Backend
from fairtrial.runner.verifiers.protocol import Verifier
from fairtrial.suites.formats.protocol import SuiteFormat

Events = Sequence[Mapping[str, Any]]
# A score from 0, the worst, to 1; None where the grader has nothing to say of the session.
Grader = Callable[[Events], float | None]

Registered = TypeVar("Registered")


@dataclass(frozen=True)
class NamedVariant:
    base: str
    prompt: str | None


@dataclass
class Plugin:
    """A module's additions. It holds one of these, under the name `plugin`."""

    suite_formats: dict[str, type[SuiteFormat]] = field(default_factory=dict)
    backends: dict[str, type[Backend]] = field(default_factory=dict)
    agents: dict[str, type[Agent]] = field(default_factory=dict)
    verifiers: dict[str, type[Verifier]] = field(default_factory=dict)
    guards: dict[str, type[Guard]] = field(default_factory=dict)
    strategies: dict[str, type[Guard]] = field(default_factory=dict)
    variants: dict[str, NamedVariant] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    graders: dict[str, Grader] = field(default_factory=dict)

    def suite_format(self, name: str) -> Callable[[Registered], Registered]:
        """A SuiteFormat subclass, which is asked about `--suite` and `--cases`."""
        return _registrar(self.suite_formats, name, SuiteFormat)

    def backend(self, name: str) -> Callable[[Registered], Registered]:
        """A Backend subclass, which `--sandbox NAME` chooses and the table [NAME] configures."""
        return _registrar(self.backends, name, Backend)

    def agent(self, name: str) -> Callable[[Registered], Registered]:
        """An Agent subclass, which is the variant `NAME` or `agent:NAME`."""
        return _registrar(self.agents, name, Agent)

    def verifier(self, name: str) -> Callable[[Registered], Registered]:
        """A Verifier subclass, which grades the tasks whose answer key names it."""
        return _registrar(self.verifiers, name, Verifier)

    def guard(self, name: str) -> Callable[[Registered], Registered]:
        """A Guard subclass, which `full+NAME` and `full+plugins` switch on."""
        return _registrar(self.guards, name, Guard)

    def strategy(self, name: str) -> Callable[[Registered], Registered]:
        """A Guard subclass, which `strategy:NAME` switches on."""
        return _registrar(self.strategies, name, Guard)

    def metric(self, name: str) -> Callable[[Registered], Registered]:
        """A function of a session's row and artifacts."""
        return _registrar(self.metrics, name)

    def grader(self, name: str) -> Callable[[Registered], Registered]:
        """A function of a session's trace."""
        return _registrar(self.graders, name)

    def variant(self, name: str, base: str = "full", *, prompt: str | None = None) -> None:
        """A name for `base`, which is written as in `--variants`, with another system prompt."""
        _registrar(self.variants, name)(NamedVariant(base, prompt))


def _registrar(table: dict[str, Any], name: str, base: type | None = None) -> Callable[[Any], Any]:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.:-]{0,59}", name):
        raise ValueError(f"expected a name of letters, digits, '.', '_' and '-', not {name!r}")

    def register(value: Any) -> Any:
        if base and not (isinstance(value, type) and issubclass(value, base)):
            raise ValueError(f"{name}: expected a subclass of {base.__name__}")
        if name in table:
            raise ValueError(f"{name!r} is registered twice")
        table[name] = value
        return value

    return register
