"""Works out a recipe from a project's own files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairtrial.images.detection import compiled, javascript, python
from fairtrial.images.recipes import Recipe


@dataclass(frozen=True)
class Ecosystem:
    # One of these at the project's root marks it.
    manifests: tuple[str, ...]
    suffixes: tuple[str, ...]
    recipe: Callable[[Path], Recipe]


ECOSYSTEMS = (
    Ecosystem(python.MANIFESTS, (".py",), python.recipe),
    Ecosystem(("go.mod",), (".go",), compiled.go),
    Ecosystem(("Cargo.toml",), (".rs",), compiled.rust),
    Ecosystem(("package.json",), (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), javascript.recipe),
    Ecosystem(("pom.xml",), (".java", ".kt"), compiled.maven),
    Ecosystem(compiled.GRADLE_MANIFESTS, (".java", ".kt"), compiled.gradle),
)


def ecosystems_in(root: Path) -> list[Ecosystem]:
    return [each for each in ECOSYSTEMS if any((root / name).is_file() for name in each.manifests)]


def detect_recipe(root: Path, tracked: Sequence[str]) -> Recipe | None:
    """Where a project has several kinds of manifest, the language with the most files decides."""
    if not (found := ecosystems_in(root)):
        return None
    chosen = max(found, key=lambda each: sum(path.endswith(each.suffixes) for path in tracked))
    return chosen.recipe(root)
