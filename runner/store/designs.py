"""What a report must know of how a variant's sessions were chosen."""

import re
from typing import Annotated

from pydantic import Field, model_validator

from fairtrial.records import Frozen


class EarlierLook(Frozen):
    """The size of the run when it reported a comparison, before it was extended."""

    tasks: int
    trials: int


class StoredBaseline(Frozen):
    source: str
    # False for a table, which does not say what its variant and its limits were.
    conditions_checked: bool
    # The stored mean score on each task that was run again as a check.
    rerun: dict[str, Annotated[float, Field(allow_inf_nan=False)]]


class FactorialRow(Frozen):
    """One row of a factorial design. The factors that it switches on differ from task to task."""

    # The variant with every factor off, and the variant that a profile is confirmed against.
    base: str
    baseline: str
    factors: tuple[str, ...]
    seed: int
    row: int

    @model_validator(mode="after")
    def _within_the_design(self) -> "FactorialRow":
        from fairtrial.stats.factorial import MAX_FACTORS, design_size

        if not 0 < len(self.factors) <= MAX_FACTORS:
            raise ValueError(f"a design has 1 to {MAX_FACTORS} factors")
        if not 0 <= self.row < design_size(len(self.factors)):
            raise ValueError(f"the design has no row {self.row}")
        return self

    def factors_on(self, task: str) -> list[str]:
        from fairtrial.stats.factorial import design_for

        levels = design_for(task, len(self.factors), self.seed)[self.row]
        return [factor for factor, on in zip(self.factors, levels, strict=True) if on]


class Design(Frozen):
    earlier_looks: tuple[EarlierLook, ...] = ()
    # Whether `--stop-early` follows the one-trial design.
    one_trial: bool = False
    stored: StoredBaseline | None = None
    factorial: FactorialRow | None = None


class TaskLabels(Frozen):
    """What a report shows of a task, and may group it by."""

    first_line: str | None = None
    repository: str | None = None
    category: str | None = None
    tags: tuple[str, ...] = ()


def repository_in_name(task: str) -> str | None:
    """SWE-bench and its relatives name an instance OWNER__NAME-NUMBER."""
    named = re.fullmatch(r"([\w.-]+?)__([\w.-]+)-\d+", task)
    return f"{named[1]}/{named[2]}" if named else None
