"""The report's figures. Rates and their differences are fractions; None is unknown."""

import json
from dataclasses import dataclass, field

from fairtrial.runner.report.document import Document
from fairtrial.runner.report.findings import (
    Breakdown,
    Explanation,
    Factorial,
    GateResult,
    GuardAdvice,
    Rank,
    Why,
)
from fairtrial.runner.report.html import TEMPLATES, render
from fairtrial.runner.report.judged_rates import JudgedRate
from fairtrial.runner.report.model_use import ModelUse
from fairtrial.stats.intervals import Interval, Range, points_per_unit
from fairtrial.stats.monitor import Reason
from fairtrial.stats.verdicts import Inference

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
    # `tasks` and `sessions` count those that were graded.
    tasks: int
    sessions: int
    excluded: int
    pass_rate: Interval | None
    # None where every score is 1 for a pass and 0 for a failure.
    score: Interval | None
    # The chance of passing all of `Report.k` trials, and of passing at least one.
    pass_k: Interval | None
    pass_at_k: Interval | None
    tokens_per_session: Interval | None
    dollars_per_session: Interval | None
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
    one_trial: bool


@dataclass(frozen=True)
class Comparison(Inference):
    variant: str
    baseline: str
    tasks: int
    wins: int
    losses: int
    ties: int
    # Sessions on either side that were excluded, or that only the other side has.
    excluded: int
    # One, plus the times that the run was extended after a report; and the p that a verdict needs.
    looks: int
    level: float
    # Whether a loss of `Report.margin` points is ruled out.
    no_worse: bool
    # The interval's low end if the variant's exclusions were failures, and the baseline's passes.
    worst_low: float | None
    tokens_change: Interval | None
    metrics: dict[str, Interval]
    why: Why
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
    # Spent in addition, on judges.
    judge_tokens: int = 0
    judge_cost: float | None = None


@dataclass(frozen=True)
class ApartCases:
    """Cases that say nothing of quality, so they get counts and no rate."""

    set: str
    category: str
    variant: str
    passed: int
    failed: int


@dataclass(frozen=True, repr=False)
class Report:
    baseline: str
    method: str
    simulated: bool
    k: int
    # Whether pass rates are weighted by each category's share of traffic.
    weighted: bool
    # From 0 to 1, widened to take in any score that lies outside.
    score_range: Range
    # Whether any score is other than 1 for a pass and 0 for a failure.
    scored: bool
    margin: float
    repositories: int
    variants: list[VariantSummary]
    comparisons: list[Comparison]
    excluded: list[Exclusion]
    # The commands that would run the exclusions again, where a verdict is provisional.
    retry_commands: list[str]
    totals: Totals
    # By the noise that the plan assumes, and by the noise in these results.
    detectable_effect: float | None
    detectable_effect_measured: float | None
    flagged_tasks: list[str]
    leaks: dict[str, list[str]]
    unfair: dict[str, list[str]]
    apart: list[ApartCases]
    ranking: list[Rank]
    by: str | None
    breakdown: list[Breakdown]
    factorial: Factorial | None
    explanations: list[Explanation] = field(default_factory=list)
    model_use: dict[str, ModelUse] = field(default_factory=dict)
    judged: list[JudgedRate] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    gate: GateResult | None = None
    profile: GuardAdvice | None = None

    @property
    def exit_status(self) -> int:
        return self.gate.exit_status if self.gate else 0

    @property
    def measure(self) -> str:
        """What the differences and verdicts are of."""
        return "score" if self.scored else "pass rate"

    @property
    def scale(self) -> int:
        return points_per_unit(self.score_range)

    def text(self) -> str:
        """For a terminal 80 columns wide."""
        return self._document().text()

    def markdown(self) -> str:
        return self._document().markdown()

    def latex(self) -> str:
        from fairtrial.runner.report.latex import as_latex

        return as_latex(self)

    def json(self) -> str:
        fields = {"format": FORMAT_VERSION} | vars(self)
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
