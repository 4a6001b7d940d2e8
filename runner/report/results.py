"""Sessions from one or more sources, as one table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.identity import variant_differences
from fairtrial.runner.report.sources import Source, read_source
from fairtrial.runner.store.designs import Design, TaskLabels
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.scores import score_of
from fairtrial.suites.task import CaseGroup
from fairtrial.text import listed

if TYPE_CHECKING:
    from fairtrial.runner.report.model import Report

MAX_VARIANTS = 5000
_PLAIN = Design()


def load(*paths: Path | str) -> "Results":
    """Read runs' folders, results tables and the official harness's report files.

    A variant found in several of them is pooled if they ran different tasks in the same way.
    Otherwise each keeps its own, named `SOURCE/VARIANT`.
    """
    if not paths:
        raise InputError("name a run's folder or a table of results")
    distinct = {Path(path).resolve(): Path(path) for path in paths}
    sources = [read_source(path) for path in distinct.values()]
    names = _distinct_names(sources)
    variants = tuple(dict.fromkeys(name for own in names for name in own.values()))
    if len(variants) > MAX_VARIANTS:
        raise InputError(f"{len(variants):,} variants; the limit is {MAX_VARIANTS:,}")
    return Results(sources, names, variants)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    sources: Sequence[Source]
    # For each source, what its variants are called here. Those not listed are left out.
    names: Sequence[dict[str, str]]
    # The baseline is first.
    variants: tuple[str, ...]
    # What `report` does by default, as the command that made these results asked.
    decisions: DecisionOptions = field(default_factory=DecisionOptions)

    def only(self, variants: Iterable[str]) -> "Results":
        """These variants, the first being the baseline."""
        wanted = tuple(dict.fromkeys(variants))
        for name in wanted:
            if name not in self.variants:
                hint, known = suggestion(name, self.variants), listed(self.variants, 20)
                raise InputError(f"no variant {name!r}{hint}; the results have {known}")
        names = [{old: new for old, new in own.items() if new in wanted} for own in self.names]
        return replace(self, names=names, variants=wanted) if wanted else self

    def report(
        self,
        baseline: str | None = None,
        variants: Iterable[str] = (),
        method: Literal["default", "bootstrap"] | None = None,
        seed: int | None = None,
        *,
        margin: float | None = None,
        by: str | None = None,
        rank: bool = False,
    ) -> "Report":
        """Pass rates, paired comparisons with the baseline, the ledger, and any gate or profile.

        `margin` is the points within which a variant is no worse. `by` is "repository", "category"
        or "tag", and `rank` compares all pairs.
        """
        from fairtrial.runner.report.conclude import conclude

        given = {"baseline": baseline, "method": method, "seed": seed, "margin": margin}
        changes: dict[str, Any] = {
            name: value for name, value in given.items() if value is not None
        }
        return conclude(self.only(variants), replace(self.decisions, **changes), by, rank)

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
        for run, names in self.runs:
            for own, name in names.items():
                if name == key.variant and key.task in run.manifest.tasks:
                    return run, key._replace(variant=own)
        return None

    @cached_property
    def keys(self) -> list[SessionKey]:
        return list(map(SessionKey, *map(self.column, SessionKey._fields)))

    def row(self, position: int) -> Row:
        fields = self.fields(position)
        return Row(**fields | {"score": score_of(fields["outcome"], fields.get("score"))})

    def fields(self, position: int) -> dict[str, Any]:
        columns = self.columns.items()
        return {name: value for name, column in columns if (value := column[position]) is not None}

    def column(self, name: str) -> list[Any]:
        return self.columns.get(name) or [None] * len(self)

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        used = {name for source in self.sources for name in source.columns}
        merged: dict[str, list[Any]] = {name: [] for name in Row.model_fields if name in used}
        for source, names in self._named:
            variants = [names.get(variant) for variant in source.columns["variant"]]
            own = source.columns | {"variant": variants}
            for name, column in merged.items():
                column += compress(own.get(name) or repeat(None), variants)
        given = zip(merged["outcome"], merged.pop("score", ()), strict=False)
        scores = [(outcome, score_of(outcome, score)) for outcome, score in given]
        # The column is kept only if it says more than the outcomes do.
        if any(score != score_of(outcome, None) for outcome, score in set(scores)):
            merged["score"] = [score for _, score in scores]
        return merged

    @property
    def scored(self) -> bool:
        """Whether any score is other than 1 for a pass and 0 for a failure."""
        return "score" in self.columns

    @cached_property
    def planned(self) -> Counter[str]:
        each = (Counter({names[v]: s.planned[v] for v in names}) for s, names in self._named)
        return sum(each, Counter())

    @cached_property
    def groups(self) -> dict[str, CaseGroup]:
        return {task: group for source in self.sources for task, group in source.groups.items()}

    @cached_property
    def stops(self) -> dict[str, Stop]:
        return {
            names[own]: stop.model_copy(update={"baseline": names.get(stop.baseline, "")})
            for source, names in self._named
            for own, stop in source.stops.items()
            if own in names
        }

    def last_look(self, variant: str) -> Stop | None:
        """Where `--stop-early` ended a variant. A baseline ends with its last comparison."""
        for source, names in self._named if variant not in self.stops else ():
            if 0 < len(source.stops) == len(source.planned) - 1 and variant in names.values():
                last = max(source.stops.values(), key=lambda stop: stop.sessions)
                return None if last.whole_baseline else last
        return self.stops.get(variant)

    @cached_property
    def benchmark_sizes(self) -> dict[str, int]:
        return {
            n[v]: size for s, n in self._named for v, size in s.benchmark_sizes.items() if v in n
        }

    @cached_property
    def simulated(self) -> set[str]:
        planned = {n[v] for run, n in self.runs for v in n if run.manifest.variants[v].simulated}
        return planned | {*compress(self.column("variant"), self.column("simulated"))}

    @cached_property
    def labels(self) -> dict[str, TaskLabels]:
        return {task: own for source in self.sources for task, own in source.labels.items()}

    @cached_property
    def designs(self) -> dict[str, Design]:
        return {n[v]: design for s, n in self._named for v, design in s.designs.items() if v in n}

    def design(self, variant: str) -> Design:
        return self.designs.get(variant, _PLAIN)

    def plans(self, variant: str) -> list[Manifest] | None:
        """The plans of the runs that hold a variant. None if part of it was made elsewhere."""
        runs = [source.run for source, names in self._named if variant in names.values()]
        plans = [run.manifest for run in runs if run and run.manifest.only_sessions is None]
        return plans if len(plans) == len(runs) else None

    def finished(self, *variants: str) -> float:
        """The share of its plan that the least advanced of these variants has run."""
        return min(self._finished[name] for name in variants)

    @cached_property
    def _finished(self) -> dict[str, float]:
        present = Counter(self.column("variant"))
        return {
            name: 1 if self.last_look(name) else present[name] / max(1, self.planned[name])
            for name in self.variants
        }

    @property
    def runs(self) -> list[tuple[RunFolder, dict[str, str]]]:
        """The runs in use, each with what its variants are called here."""
        return [(source.run, names) for source, names in self._named if source.run and names]

    @property
    def _named(self) -> Iterable[tuple[Source, dict[str, str]]]:
        return zip(self.sources, self.names, strict=True)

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
