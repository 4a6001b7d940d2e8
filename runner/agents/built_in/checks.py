"""Tells a command that checks work, by tests, a build or a linter, from any other."""

import re

from fairtrial.shell_words import simple_commands

_CHECK = re.compile(
    r"(?:(?:poetry )?run |npx )?(?:"
    r"(?:python[\d.]*|sh|bash|node) (?:-\w )*\S*(?:test|check|mypy|tox)\S*"
    r"|pytest|tox|nox|mypy|ruff|tsc|jest|vitest|rspec|ctest|mvn|gradlew?|make|run_?tests\S*"
    r"|(?:cargo|go|npm|pnpm|yarn|dotnet) (?:run )?(?:test|build|check|vet)"
    r")(?: |$)"
)


def runs_check(script: str) -> bool:
    return any(_CHECK.match(" ".join(words)) for words in simple_commands(script))
