"""Recipes for JavaScript and TypeScript."""

import json
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.images.recipes import Recipe

# By lock file: the package manager, and how it installs.
_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install"),
    "yarn.lock": ("yarn", "yarn install"),
    "package-lock.json": ("", "npm install --prefer-offline --no-audit --no-save"),
}
_RUNNERS = {
    "vitest": "npx vitest run --reporter=junit --outputFile={report} {tests}",
    "jest": (
        "JEST_JUNIT_OUTPUT_FILE={report} npx jest --reporters=default "
        '--reporters="$(npm root -g)/jest-junit" {tests}'
    ),
    "mocha": "npx mocha --reporter xunit --reporter-option output={report} {tests}",
}
_BUILT_IN = (
    "node --test --test-reporter=spec --test-reporter-destination=stdout "
    "--test-reporter=junit --test-reporter-destination={report} {tests}"
)


def recipe(root: Path) -> Recipe:
    manifest = root / "package.json"
    try:
        package = json.loads(manifest.read_bytes())
        needed = {*package.get("dependencies", ()), *package.get("devDependencies", ())}
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"{manifest}: {error}") from None
    lock = next((name for name in _MANAGERS if (root / name).is_file()), "package-lock.json")
    manager, install = _MANAGERS[lock]
    runner = next((name for name in _RUNNERS if name in needed), "")
    # The workspace is replaced for each commit, so what they share is the package cache.
    shared = f"{install} || true" + ("\nnpm install -g jest-junit" if runner == "jest" else "")
    return Recipe(
        tools=("nodejs", manager) if manager else ("nodejs",),
        dependency_files=("package.json", "pnpm-workspace.yaml", lock) if needed else (),
        dependencies=shared if needed else None,
        install=install if needed else "true",
        test_cmd=_RUNNERS.get(runner, _BUILT_IN),
        verify="npm test",
    )
