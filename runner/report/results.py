"""Sessions from one or more sources, as one table."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.imported.results import UNFINISHED, Imported
from fairtrial.runner.report.names import distinct_names
from fairtrial.runner.report.sources import Source, read_sources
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
    """Read runs' folders, tables, and the results of Harbor, Inspect, OpenHands and SWE-bench.

    A variant found in several of them is pooled if they ran different tasks in the same way.
    Otherwise each keeps its own, named `SOURCE/VARIANT`.
    """
    if not paths:
        raise InputError("name a run's folder or a table of results")
    sources = read_sources(map(Path, paths))
    names = distinct_names(sources)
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
        """A session's patch, trace and test log. Those that its source lacks are empty."""
        return self.kept(row.key) or Artifacts()

    def kept(self, key: SessionKey) -> Artifacts | None:
        """A session's artifacts, or None if its source keeps none."""
        if stored := self.stored(key):
            return stored[0].artifacts(stored[1])
        read, own = self._imported_sessions.get(key, (None, key))
        return read(own) if read else None

    @property
    def has_traces(self) -> bool:
        return bool(self.runs or self._imported_sessions)

    @cached_property
    def _imported_sessions(
        self,
    ) -> dict[SessionKey, tuple[Callable[[SessionKey], Artifacts], SessionKey]]:
        return {
            own._replace(variant=names[own.variant]): (read, own)
            for source, names in self._named
            if source.imported and (read := source.imported.artifacts)
            for own in map(SessionKey, *(source.columns[name] for name in SessionKey._fields))
            if own.variant in names
        }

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
        ran = (stage != UNFINISHED for stage in self.column("stage"))
        present = Counter(compress(self.column("variant"), ran))
        return {
            name: 1 if self.last_look(name) else present[name] / max(1, self.planned[name])
            for name in self.variants
        }

    @property
    def runs(self) -> list[tuple[RunFolder, dict[str, str]]]:
        """The runs in use, each with what its variants are called here."""
        return [(source.run, names) for source, names in self._named if source.run and names]

    @property
    def imported(self) -> dict[Path, Imported]:
        """The sources in use that another tool made."""
        return {s.path: s.imported for s, names in self._named if s.imported and names}

    @cached_property
    def task_hashes(self) -> set[tuple[tuple[str, str], str]]:
        """Each task and the tool that hashed it, with the hash. Two tools' hashes never agree."""
        pairs = set(zip(self.column("task"), self.columns.get("task_hash", ()), strict=False))
        return {((task, found.rpartition(":")[0]), found) for task, found in pairs if found}

    @property
    def _named(self) -> Iterable[tuple[Source, dict[str, str]]]:
        return zip(self.sources, self.names, strict=True)

    def __len__(self) -> int:
        return len(self.columns["task"])

    def __repr__(self) -> str:
        return f"<Results: {len(self):,} sessions of {len(self.variants)} variants>"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
