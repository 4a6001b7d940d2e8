"""The report's figures. Rates and their differences are fractions; None is unknown."""

import json
from dataclasses import dataclass, field
from typing import Literal

from fairtrial.runner.report.document import Document
from fairtrial.runner.report.html import TEMPLATES, render
from fairtrial.runner.report.model_use import ModelUse
from fairtrial.stats.intervals import Interval, Range, points_per_unit
from fairtrial.stats.paired import Inference
from fairtrial.stats.sequential import Reason

FORMAT_VERSION = 1
Advice = Literal["KEEP", "remove", "keep?"]
Status = Literal["ok", "warning", "FAIL", "no data"]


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
    # `tasks` and `sessions` count those that were graded.
    tasks: int
    sessions: int
    excluded: int
    pass_rate: Interval | None
    # None where every score is 1 for a pass and 0 for a failure.
    score: Interval | None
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
class Comparison(Inference):
    variant: str
    baseline: str
    tasks: int
    wins: int
    losses: int
    ties: int
    # The interval's low end if the variant's exclusions were failures, and the baseline's passes.
    worst_low: float | None
    tokens_change: Interval | None
    metrics: dict[str, Interval]
    stopped: EarlyEnd | None = None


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
    # Spent in addition, on attempts that were lost, retried or interrupted.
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
    status: Status
    note: str
    tasks: int = 0
    delta: Interval | None = None
    tokens_change: Interval | None = None


@dataclass(frozen=True)
class GateResult:
    against: str
    checks: list[GateCheck]
    notes: list[str]
    result: str
    exit_status: int


@dataclass(frozen=True)
class GuardVerdict:
    guard: str
    verdict: Advice
    note: str
    # The effects of removing the guard.
    delta: Interval | None
    tokens_change: Interval | None


@dataclass(frozen=True)
class GuardAdvice:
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
    # From 0 to 1, widened to take in any score that lies outside.
    score_range: Range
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
    model_use: dict[str, ModelUse] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    gate: GateResult | None = None
    profile: GuardAdvice | None = None

    @property
    def simulated(self) -> bool:
        return any(variant.simulated for variant in self.variants)

    @property
    def exit_status(self) -> int:
        return self.gate.exit_status if self.gate else 0

    @property
    def measure(self) -> str:
        """What the differences and verdicts are of."""
        return "score" if any(variant.score for variant in self.variants) else "pass rate"

    @property
    def scale(self) -> int:
        return points_per_unit(self.score_range)

    def text(self) -> str:
        """For a terminal 80 columns wide."""
        return self._document().text()

    def markdown(self) -> str:
        return self._document().markdown()

    def json(self) -> str:
        fields = {"format": FORMAT_VERSION, "simulated": self.simulated} | vars(self)
        # JSON has no infinity, so the round trip turns each into null.
        finite = json.loads(json.dumps(fields, default=vars), parse_constant=lambda _: None)
        return json.dumps(finite, indent=1)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return render(TEMPLATES / "notebook.html", document=self._document())

    def _document(self) -> Document:
        from fairtrial.runner.report.layout import lay_out

        return lay_out(self)
