"""Recipes: how each repository's environment is made and its tests are run."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from fairtrial.errors import InputError, suggestion
from fairtrial.hashing import digest
from fairtrial.readers import read_toml
from fairtrial.records import Frozen, Record, fold
from fairtrial.suites.formats.swebench_row import Version
from fairtrial.suites.task import Task

NOW = "now"
RUNNERS = ("pytest", "django", "unittest", "sympy", "go", "cargo", "junit", "exit")


def parse_as_of(value: Any) -> str | None:
    """An ISO day or `now`. Spellings that could be day-first or month-first are refused."""
    if value is None:
        return None
    text = str(value).strip().lower()
    if text in (NOW, "today"):
        return NOW
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([t ].*)?", text):
        return date(*map(int, match.groups()[:3])).isoformat()
    raise ValueError(f"expected a day as YYYY-MM-DD, or `now`, not {value!r}")


def _known_runner(name: str) -> str:
    name = name.strip().lower()
    if name not in RUNNERS and not name.startswith("parse_"):
        known = ", ".join(RUNNERS)
        raise ValueError(f"expected {known} or a log parser{suggestion(name, RUNNERS)}")
    return name


def _words(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _lines(value: Any) -> Any:
    return "\n".join(map(str, value)) if isinstance(value, list) else value


def _whole_number_as_text(value: Any) -> Any:
    # A float is refused, because TOML has already read 3.10 as 3.1.
    return str(value) if type(value) is int else value


def _python_version(value: str | None) -> str | None:
    if value and not re.fullmatch(r"\d(\.\d+){0,2}", value):
        raise ValueError(f'expected a version such as "3.9", not {value!r}')
    return value


Command = Annotated[str | None, BeforeValidator(_lines)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


class Recipe(Frozen):
    repo: str | None = None
    version: Version = None
    python: Annotated[Version, AfterValidator(_python_version)] = None
    image: str | None = None
    packages: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    # Packages from conda-forge, such as a compiler.
    tools: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    # Runs among the dependency files alone, so commits that have the same ones share its result.
    dependencies: Command = None
    dependency_files: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    install: Command = None
    build: Command = None
    test_cmd: Command = None
    verify: str | None = None
    as_of: Annotated[str | None, BeforeValidator(parse_as_of)] = None
    grading_network: bool = False
    runner: Annotated[str, AfterValidator(_known_runner)] | None = None
    env: dict[VariableName, Annotated[str, BeforeValidator(_whole_number_as_text)]] = {}
    # How many generations of the base commit's ancestors the workspace keeps; 0 keeps all.
    history: Annotated[int, Field(ge=0)] = 100

    @model_validator(mode="after")
    def _one_source_of_python(self) -> "Recipe":
        if self.python and self.image:
            raise ValueError("give python or image, not both")
        if self.tools and self.image:
            raise ValueError("give tools or image, not both")
        if bool(self.dependencies) != bool(self.dependency_files):
            raise ValueError("give dependencies and dependency_files together")
        return self

    @property
    def builds(self) -> bool:
        shared = self.python or self.packages or self.tools or self.dependencies
        return bool(self.install is not None or shared)

    def matches(self, task: Task) -> bool:
        (repo, version), theirs = _subject(self), _subject(task)
        return (self.repo is None or repo == theirs[0]) and version in (None, theirs[1])


class Recipes:
    """A recipes file, and the command line's options, which fill in what a recipe leaves out."""

    def __init__(self, listed: Sequence[Recipe], options: Recipe) -> None:
        self._listed = sorted(listed, key=lambda r: (r.repo is None, r.version is None))
        self._options = options

    @property
    def fingerprint(self) -> str:
        recipes = [*self._listed, self._options]
        return digest([recipe.model_dump(exclude_defaults=True) for recipe in recipes])

    def for_task(self, task: Task) -> Recipe:
        recipe = next((each for each in self._listed if each.matches(task)), Recipe())
        options = self._options.model_dump(exclude_none=True, exclude_defaults=True)
        merged = options | recipe.model_dump(exclude_unset=True)
        if recipe.python or recipe.tools:
            merged.pop("image", None)
        # A date on the command line is a decision about this run, so it wins.
        return Recipe.model_validate(merged | {"as_of": self._options.as_of or recipe.as_of})


def load_recipes(path: Path) -> list[Recipe]:
    recipes: list[Recipe] = []
    for key, tables in read_toml(path).items():
        if fold(key) not in ("recipe", "recipes"):
            raise InputError(f"{path}: {key}: expected only [[recipe]] tables")
        for table in tables if isinstance(tables, list) else [tables]:
            where = f"{path}: recipe {len(recipes) + 1}"
            if not isinstance(table, dict):
                raise InputError(f"{where}: expected a [[recipe]] table")
            recipe = Record(where, table).parse(Recipe)
            if any(_subject(recipe) == _subject(earlier) for earlier in recipes):
                raise InputError(f"{where}: an earlier recipe has the same repo and version")
            recipes.append(recipe)
    if not recipes:
        raise InputError(f"{path}: there is no [[recipe]] in it")
    return recipes


def _subject(of: Recipe | Task) -> tuple[str, str | None]:
    return (of.repo or "").strip().casefold(), of.version and of.version.strip()
