"""How many cases a suite needs, by category and set, and how far it has got."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

import yaml
from pydantic import Field

from fairtrial.errors import InputError
from fairtrial.readers import read_text
from fairtrial.records import Frozen, Record, Text
from fairtrial.runner.authoring.case import SetName
from fairtrial.runner.authoring.definition import require_known
from fairtrial.runner.authoring.storage import parse_yaml, write_text
from fairtrial.runner.authoring.suite import Suite
from fairtrial.stats.power import Noise, detectable_effect

FILE = "allocation.yaml"
DEFAULT_HALFWIDTH = 0.05
HALFWIDTHS = (0.005, 0.5)
PER_CATEGORY = 10
PER_SIMPLE_CATEGORY = 3
Z = 1.96

MarkKind = Literal["scheduled", "out_of_scope"]


class Mark(Frozen):
    kind: MarkKind
    reason: Text


class Cell(Frozen):
    category: str
    set: SetName
    target: Annotated[int, Field(ge=0)]
    mark: Mark | None = None


class Allocation(Frozen):
    format: Literal[1] = 1
    halfwidth: Annotated[float, Field(ge=HALFWIDTHS[0], le=HALFWIDTHS[1])]
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Filling:
    cell: Cell
    cases: int

    @property
    def short(self) -> int:
        return max(0, self.cell.target - self.cases)

    @property
    def state(self) -> str:
        if not self.short:
            return "filled"
        mark = self.cell.mark
        return f"{self.short} short" + (f", {mark.kind}: {mark.reason}" if mark else "")


@dataclass(frozen=True)
class Sizing:
    halfwidth: float
    cells: list[Filling]

    def reasoning(self, trials: int = 3) -> list[str]:
        """How the sets were sized, and what they could detect, in words."""

        def effect(cases: int) -> str:
            smallest = detectable_effect(cases, trials, 1, Noise())
            return f"{100 * smallest:.1f} points" if smallest else "none"

        estimate = [filling for filling in self.cells if filling.cell.set == "quality-estimate"]
        planned, written = sum(f.cell.target for f in estimate), sum(f.cases for f in estimate)
        halfwidth, needed = self.halfwidth, sample_size(self.halfwidth)
        return [
            f"error-finding: {PER_CATEGORY} cases a category and {PER_SIMPLE_CATEGORY} a simple "
            "one, however rare. Its score is not the agent's quality.",
            f"quality-estimate: {Z}^2 x 0.25 / {halfwidth:g}^2 = {needed} cases for "
            f"+/-{100 * halfwidth:g} points at 95%, split by share"
            + (f"; {planned} with one for each rare category." if planned > needed else "."),
            f"Smallest detectable effect (two variants, {trials} trials, 80% power): "
            f"{effect(planned)} with {planned} cases; {effect(written)} with the {written} so far.",
        ]


def sample_size(halfwidth: float) -> int:
    """Cases for a 95% interval of this half-width at the worst pass rate, 50%."""
    return math.ceil(round((Z / (2 * halfwidth)) ** 2, 9))


def apportion(total: int, shares: dict[str, float]) -> dict[str, int]:
    """By largest remainder. A category with any traffic gets a case, so that it can be weighted."""
    seats = {name: int(total * share) for name, share in shares.items()}
    by_remainder = sorted(shares, key=lambda name: seats[name] - total * shares[name])
    for name in by_remainder[: total - sum(seats.values())]:
        seats[name] += 1
    return {name: max(count, int(shares[name] > 0)) for name, count in seats.items()}


def allocate(suite: Suite, halfwidth: float | None = None) -> Allocation:
    """The saved allocation if its targets are high enough, or else a new one with its marks."""
    saved = read_allocation(suite)
    if halfwidth is None:
        halfwidth = saved.halfwidth if saved else DEFAULT_HALFWIDTH
    if not HALFWIDTHS[0] <= halfwidth <= HALFWIDTHS[1]:
        raise InputError(f"--halfwidth: a fraction in {list(HALFWIDTHS)}; 5 points is 0.05")
    marks = {(cell.category, cell.set): cell.mark for cell in saved.cells} if saved else {}
    estimate = apportion(sample_size(halfwidth), suite.shares)
    cells = []
    for name, category in suite.definition.categories.items():
        finding = PER_SIMPLE_CATEGORY if category.simple else PER_CATEGORY
        cells += [
            Cell(category=name, set="error-finding", target=finding),
            Cell(category=name, set="quality-estimate", target=estimate[name]),
        ]
    # The owner may have raised targets by hand.
    own = {(c.category, c.set): c.target for c in saved.cells} if saved else {}
    current = saved and saved.halfwidth == halfwidth and len(own) == len(cells)
    if saved and current and all(own.get((c.category, c.set), -1) >= c.target for c in cells):
        return saved
    marked = [c.model_copy(update={"mark": marks.get((c.category, c.set))}) for c in cells]
    return Allocation(halfwidth=halfwidth, cells=tuple(marked))


def fillings(suite: Suite, allocation: Allocation) -> list[Filling]:
    counts = Counter((case.category, case.set) for case in suite.kept)
    return [Filling(cell, counts[cell.category, cell.set]) for cell in allocation.cells]


def mark_short(
    suite: Suite, allocation: Allocation, kind: str, reason: str, category: str | None = None
) -> Allocation:
    """Mark the short cells that have no mark yet, or else all the short cells of one category."""
    mark = Record("--mark-short", {"kind": kind, "reason": reason.strip() or None}).parse(Mark)
    if category:
        require_known(category, suite.definition.categories, "--category")
    cells = [
        filling.cell.model_copy(update={"mark": mark})
        if filling.short
        and (filling.cell.category == category if category else not filling.cell.mark)
        else filling.cell
        for filling in fillings(suite, allocation)
    ]
    return allocation.model_copy(update={"cells": tuple(cells)})


def read_allocation(suite: Suite) -> Allocation | None:
    file = suite.path / FILE
    if not file.exists():
        return None
    return Record(str(file), parse_yaml(read_text(file), file)).parse(Allocation)


def write_allocation(suite: Suite, allocation: Allocation) -> None:
    fields = allocation.model_dump(mode="json", exclude_none=True)
    write_text(suite.path / FILE, yaml.safe_dump(fields, sort_keys=False, allow_unicode=True))
