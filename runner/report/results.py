"""Sessions from one or more sources, as one table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.identity import variant_differences
from fairtrial.runner.report.sources import Source, read_source
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.suites.task import CaseGroup

if TYPE_CHECKING:
    from fairtrial.runner.report.model import Report

MAX_VARIANTS = 5000


def load(*paths: Path | str) -> "Results":
    """Read runs' folders, results tables and the official harness's report files.

    A variant found in several of them is pooled if they ran different tasks in the same way.
    Otherwise each keeps its own, named `SOURCE/VARIANT`.
    """
    if not paths:
        raise InputError("name a run's folder or a table of results")
    distinct = {Path(path).resolve(): Path(path) for path in paths}
    return Results.of([read_source(path) for path in distinct.values()])


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    sources: Sequence[Source]
    # For each source, its variants' names here. One that is missing has been left out.
    names: Sequence[dict[str, str]]
    # The baseline is first.
    variants: tuple[str, ...]
    # What `report` does by default, as the command that made these results asked.
    decisions: DecisionOptions = field(default_factory=DecisionOptions)

    @staticmethod
    def of(sources: Sequence[Source]) -> "Results":
        names = _distinct_names(sources)
        variants = tuple(dict.fromkeys(name for own in names for name in own.values()))
        if len(variants) > MAX_VARIANTS:
            raise InputError(f"{len(variants):,} variants; the limit is {MAX_VARIANTS:,}")
        return Results(sources, names, variants)

    def only(self, variants: Iterable[str]) -> "Results":
        """These variants, the first being the baseline."""
        wanted = tuple(dict.fromkeys(variants))
        for name in wanted:
            if name not in self.variants:
                known = ", ".join(self.variants[:20]) + ", ..." * (len(self.variants) > 20)
                hint = suggestion(name, self.variants)
                raise InputError(f"no variant {name!r}{hint}; the results have {known}")
        names = [{old: new for old, new in own.items() if new in wanted} for own in self.names]
        return replace(self, names=names, variants=wanted) if wanted else self

    def report(
        self,
        baseline: str | None = None,
        variants: Iterable[str] = (),
        method: Literal["default", "bootstrap"] | None = None,
        seed: int | None = None,
    ) -> "Report":
        """Pass rates, paired comparisons with the baseline, the ledger, and any gate or profile."""
        from fairtrial.runner.report.conclude import conclude

        given: dict[str, Any] = {"baseline": baseline, "method": method, "seed": seed}
        changes = {name: value for name, value in given.items() if value is not None}
        return conclude(self.only(variants), replace(self.decisions, **changes))

    @cached_property
    def rows(self) -> list[Row]:
        """Every session's latest result."""
        return [self.row(position) for position in range(len(self))]

    def artifacts(self, row: Row) -> Artifacts:
        """A session's patch, trace and test log. Only runs have them; a table's are empty."""
        stored = self.stored(row.key)
        return stored[0].artifacts(stored[1]) if stored else Artifacts()

    def stored(self, key: SessionKey) -> tuple[RunFolder, SessionKey] | None:
        """The run that holds a session, and the session's key there."""
        for source, names in zip(self.sources, self.names, strict=True):
            for own, name in names.items():
                if name == key.variant and source.run and key.task in source.run.manifest.tasks:
                    return source.run, key._replace(variant=own)
        return None

    def key(self, position: int) -> SessionKey:
        return SessionKey(*(self.columns[name][position] for name in SessionKey._fields))

    def row(self, position: int) -> Row:
        return Row(**self.fields(position))

    def fields(self, position: int) -> dict[str, Any]:
        columns = self.columns.items()
        return {name: value for name, column in columns if (value := column[position]) is not None}

    def column(self, name: str) -> list[Any]:
        return self.columns.get(name) or [None] * len(self)

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        used = {name for source in self.sources for name in source.columns}
        merged: dict[str, list[Any]] = {name: [] for name in Row.model_fields if name in used}
        for source, names in zip(self.sources, self.names, strict=True):
            variants = [names.get(variant) for variant in source.columns["variant"]]
            own = source.columns | {"variant": variants}
            for name, column in merged.items():
                values = own.get(name) or [None] * len(variants)
                column += (
                    values
                    if len(names) == len(source.planned)
                    else [value for value, kept in zip(values, variants, strict=True) if kept]
                )
        return merged

    @cached_property
    def planned(self) -> Counter[str]:
        planned: Counter[str] = Counter()
        for source, names in zip(self.sources, self.names, strict=True):
            planned.update({name: source.planned[own] for own, name in names.items()})
        return planned

    @cached_property
    def groups(self) -> dict[str, CaseGroup]:
        return {task: group for source in self.sources for task, group in source.groups.items()}

    @cached_property
    def stops(self) -> dict[str, Stop]:
        return {
            names[own]: stop.model_copy(update={"baseline": names.get(stop.baseline, "")})
            for source, names in zip(self.sources, self.names, strict=True)
            for own, stop in source.stops.items()
            if own in names
        }

    @cached_property
    def benchmark_sizes(self) -> dict[str, int]:
        return {
            names[own]: size
            for source, names in zip(self.sources, self.names, strict=True)
            for own, size in source.benchmark_sizes.items()
            if own in names
        }

    @property
    def runs(self) -> list[tuple[RunFolder, dict[str, str]]]:
        """The runs in use, each with its variants' names here."""
        pairs = zip(self.sources, self.names, strict=True)
        return [(source.run, names) for source, names in pairs if source.run and names]

    def __len__(self) -> int:
        return len(self.columns["task"])

    def __repr__(self) -> str:
        return f"<Results: {len(self):,} sessions of {len(self.variants)} variants>"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def _distinct_names(sources: Sequence[Source]) -> list[dict[str, str]]:
    labels = [source.path.resolve().name if source.run else source.path.stem for source in sources]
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
    for source in sources if shared else ():
        cells = set(zip(source.columns["variant"], source.columns["task"], strict=True))
        clashing |= {variant for variant, _ in cells & seen}
        seen |= cells
        # A sequential decision holds for its own run's sessions alone.
        clashing |= source.planned.keys() if source.stops else set()
        for name, variant in source.run.manifest.variants.items() if source.run else ():
            if any(variant_differences(name, definitions.setdefault(name, variant), variant)):
                clashing.add(name)
    return clashing & shared
