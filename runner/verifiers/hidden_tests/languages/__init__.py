"""Test runners of compiled languages, which are read from their own stream of events."""

import re

from fairtrial.runner.verifiers.hidden_tests.languages.cargo import CargoTest
from fairtrial.runner.verifiers.hidden_tests.languages.go import GoTest
from fairtrial.runner.verifiers.hidden_tests.languages.protocol import EventRunner

EVENT_RUNNERS: dict[str, type[EventRunner]] = {"go": GoTest, "cargo": CargoTest}


def preferred_runner(command: str, named: str | None) -> str | None:
    """A runner's own events are preferred to a parser of its log, which printing can deceive."""
    for name, runner in EVENT_RUNNERS.items():
        if named in (None, runner.log_parser) and re.search(runner.invocation, command):
            return name
    return named
