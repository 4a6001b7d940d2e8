"""Decides which variants of several sources are pooled, and names the others apart."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from fairtrial.runner.identity import variant_differences
from fairtrial.runner.report.sources import Source


def distinct_names(sources: Sequence[Source]) -> list[dict[str, str]]:
    labels = [source.label for source in sources]
    if len(set(labels)) < len(labels):
        labels = [str(source.path) for source in sources]
    holders = Counter(variant for source in sources for variant in source.planned)
    clashing = _clashing(sources, {variant for variant, count in holders.items() if count > 1})
    return [
        {name: f"{label}/{name}" if name in clashing else name for name in source.planned}
        for source, label in zip(sources, labels, strict=True)
    ]


def _clashing(sources: Sequence[Source], shared: set[str]) -> set[str]:
    """The variants that two sources ran on the same task, or defined differently."""
    clashing: set[str] = set()
    seen: set[tuple[str, str]] = set()
    definitions: dict[str, Any] = {}
    settings: dict[str, str] = {}
    for source in sources if shared else ():
        cells = set(zip(source.columns["variant"], source.columns["task"], strict=True))
        clashing |= {variant for variant, _ in cells & seen}
        seen |= cells
        # A sequential decision holds for its own run's sessions alone.
        clashing |= source.planned.keys() if source.stops else set()
        for name, variant in source.run.manifest.variants.items() if source.run else ():
            if any(variant_differences(name, definitions.setdefault(name, variant), variant)):
                clashing.add(name)
        for name, own in source.imported.definitions.items() if source.imported else ():
            if settings.setdefault(name, own) != own:
                clashing.add(name)
    return clashing & shared
