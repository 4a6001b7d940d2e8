"""The report's figures. Rates and their differences are fractions; None is unknown."""

import json
import math
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

from fairtrial.stats.intervals import Interval
from fairtrial.stats.paired import Verdict
from fairtrial.stats.sequential import Reason

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Leaderboard:
    """Resolved out of all a benchmark's instances, whether they ran or not."""

    resolved: float
    instances: int
    rate: float


@dataclass(frozen=True)
class VariantSummary:
    name: str
    simulated: bool
    # Those with a verdict.
    tasks: int
    sessions: int
    excluded: int
    pass_rate: Interval | None
    # The chance of passing all of `Report.k` trials.
    pass_k: Interval | None
    tokens_per_solved: Interval | None
    dollars_per_solved: Interval | None
    sessions_without_tokens: int
    cached_share: float | None
    steps: float | None
    seconds: float | None
    # Times fired per session.
    guards: dict[str, float]
    metrics: dict[str, Interval]
    # Sessions, by why the agent ended, by what the audit found, and by judge and answer.
    endings: dict[str, int]
    flags: dict[str, int]
    judges: dict[str, dict[str, int]]
    pass_rate_unflagged: Interval | None
    leaderboard: Leaderboard | None
    pareto: bool | None = None


@dataclass(frozen=True)
class EarlyEnd:
    reason: Reason
    # Standard errors each side of the interval.
    boundary: float
    sessions: int
    saved: int


@dataclass(frozen=True)
class Comparison:
    variant: str
    baseline: str
    tasks: int
    delta: Interval | None
    wins: int
    losses: int
    ties: int
    p: float
    p_holm: float
    verdict: Verdict
    # Why a difference that looks significant has no verdict.
    note: str | None
    # The interval's low end if the variant's exclusions were failures, and the baseline's passes.
    worst_low: float | None
    tokens_change: Interval | None
    metrics: dict[str, Interval]
    stopped: EarlyEnd | None


@dataclass(frozen=True)
class Exclusion:
    task: str
    # Both None when the task was excluded for every variant.
    variant: str | None
    trial: int | None
    stage: str | None
    reason: str
    log: str | None


@dataclass(frozen=True)
class Totals:
    planned: int
    passed: int
    failed: int
    excluded: int
    not_run: int
    # Those of `not_run` that `--stop-early` made needless.
    saved: int
    tokens: int | None
    cost: float | None
    # Spent besides, on attempts that were lost, retried or interrupted.
    lost_tokens: int
    lost_cost: float | None


@dataclass(frozen=True)
class ApartCases:
    """Cases that say nothing of quality, so they get counts and no rate."""

    set: str
    category: str
    variant: str
    passed: int
    failed: int


@dataclass(frozen=True)
class GateCheck:
    variant: str
    status: Literal["ok", "warning", "FAIL", "no data"]
    note: str
    tasks: int = 0
    delta: Interval | None = None
    tokens_change: Interval | None = None


@dataclass(frozen=True)
class Gate:
    against: str
    checks: list[GateCheck]
    notes: list[str]
    result: str
    exit_status: int


@dataclass(frozen=True)
class GuardVerdict:
    guard: str
    verdict: Literal["KEEP", "remove", "keep?"]
    note: str
    # Of removing it.
    delta: Interval | None
    tokens_change: Interval | None


@dataclass(frozen=True)
class Profile:
    model: str
    path: str
    guards: list[GuardVerdict]

    @property
    def off(self) -> list[str]:
        return [guard.guard for guard in self.guards if guard.verdict == "remove"]


@dataclass(frozen=True, repr=False)
class Report:
    baseline: str
    method: str
    k: int
    # Whether pass rates are weighted by each category's share of traffic.
    weighted: bool
    variants: list[VariantSummary]
    comparisons: list[Comparison]
    excluded: list[Exclusion]
    totals: Totals
    # By the noise that the plan assumes, and by the noise in these results.
    detectable_effect: float | None
    detectable_effect_measured: float | None
    flagged_tasks: list[str]
    leaks: dict[str, list[str]]
    apart: list[ApartCases]
    caveats: list[str] = field(default_factory=list)
    gate: Gate | None = None
    profile: Profile | None = None

    @property
    def simulated(self) -> bool:
        return any(variant.simulated for variant in self.variants)

    @property
    def exit_status(self) -> int:
        return self.gate.exit_status if self.gate else 0

    def text(self) -> str:
        """For a terminal 80 columns wide."""
        from fairtrial.runner.report.document import as_text
        from fairtrial.runner.report.layout import lay_out

        return as_text(lay_out(self))

    def markdown(self) -> str:
        from fairtrial.runner.report.document import as_markdown
        from fairtrial.runner.report.layout import lay_out

        return as_markdown(lay_out(self))

    def json(self) -> str:
        fields = {"format": FORMAT_VERSION, "simulated": self.simulated} | vars(self)
        return json.dumps(_plain(fields), indent=1)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from fairtrial.runner.report.html import TEMPLATES, render
        from fairtrial.runner.report.layout import lay_out

        return render(TEMPLATES / "notebook.html", document=lay_out(self))


def _plain(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return _plain(vars(value)) if is_dataclass(value) else value
