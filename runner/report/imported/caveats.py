"""What a reader must know about results that another tool made."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from fairtrial.runner.report.imported.results import Imported
from fairtrial.text import listed


def unlike_limits(sources: Mapping[Path, Imported]) -> Iterator[str]:
    limits = [each.conditions for each in sources.values() if each.artifacts]
    for name in sorted({name for own in limits for name in own}):
        values = list(dict.fromkeys(str(own.get(name) or "not set") for own in limits))
        if len(values) > 1:
            yield f"The sources differ in {name}: {listed(values)}."


def source_notes(sources: Mapping[Path, Imported]) -> Iterator[str]:
    holders: dict[str, list[str]] = {}
    for path, imported in sources.items():
        for note in imported.notes:
            holders.setdefault(note, []).append(str(path))
    for note, paths in holders.items():
        yield f"{'Each of ' * (len(paths) > 1)}{listed(paths)} {note}."
