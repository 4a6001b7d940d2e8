"""The report's figures that go beyond rates and verdicts."""

from dataclasses import dataclass
from typing import Literal

from fairtrial.stats.intervals import Interval
from fairtrial.stats.paired import Verdict
from fairtrial.stats.verdicts import Inference

Advice = Literal["KEEP", "remove", "keep?"]
Status = Literal["ok", "warning", "FAIL", "no data"]


@dataclass(frozen=True)
class SessionLink:
    task: str
    variant: str
    # None stands for all of the task's trials.
    trial: int | None


@dataclass(frozen=True)
class FailureKind:
    kind: str
    # Each is a share of all the graded sessions on the tasks that both variants have.
    share: float
    baseline_share: float
    # Some of the sessions, from the side that has more.
    sessions: list[SessionLink]


@dataclass(frozen=True)
class Why:
    """Broken and fixed tasks are those on which every session did worse, or better."""

    broken: list[str]
    fixed: list[str]
    flaky: list[str]
    failures: list[FailureKind]


@dataclass(frozen=True)
class Quote:
    session: SessionLink
    step: int
    text: str


@dataclass(frozen=True)
class Cause:
    cause: str
    quotes: list[Quote]


@dataclass(frozen=True)
class Explanation:
    """A model's reading of pairs of sessions that disagree. No figure depends on it."""

    variant: str
    labelled_by: str
    pairs_read: int
    causes: list[Cause]


@dataclass(frozen=True)
class Rank:
    variant: str
    value: Interval
    # The highest and lowest ranks that the verdicts on all pairs leave possible.
    best: int
    worst: int
    tie_group: int


@dataclass(frozen=True)
class GroupFigures:
    group: str
    tasks: int
    value: Interval


@dataclass(frozen=True)
class Breakdown:
    """A variant's rate, or its difference from the baseline, in each group of tasks."""

    variant: str
    of: Literal["rate", "difference"]
    groups: list[GroupFigures]
    # The test that the groups differ, and the interval with the group as the unit.
    p: float | None
    across_groups: Interval | None


@dataclass(frozen=True)
class FactorEffect(Inference):
    """The effect of switching a factor on, with each of the others on half of the time."""

    factor: str
    tokens_per_session_change: Interval | None


@dataclass(frozen=True)
class Cover:
    """Two factors, each of which helps less when the other is on."""

    factors: tuple[str, str]
    # The first one's effect with the second on, less its effect with the second off.
    interaction: Interval
    p_holm: float


@dataclass(frozen=True)
class GuardVerdict:
    guard: str
    verdict: Advice
    note: str
    # The effects of removing the guard.
    delta: Interval | None
    tokens_change: Interval | None


@dataclass(frozen=True)
class Factorial:
    baseline: str
    tasks: int
    effects: list[FactorEffect]
    covers: list[Cover]
    # The variant that the effects recommend, which may be the baseline itself.
    profile: str
    # Given where the factors are guards that the baseline has.
    guards: list[GuardVerdict]
    # How the profile did against the baseline, once both have run.
    confirmation: Verdict | Literal["no worse"] | None = None


@dataclass(frozen=True)
class GuardAdvice:
    model: str
    path: str
    guards: list[GuardVerdict]

    @property
    def off(self) -> list[str]:
        return [guard.guard for guard in self.guards if guard.verdict == "remove"]


@dataclass(frozen=True)
class GateCheck:
    variant: str
    status: Status
    note: str
    tasks: int = 0
    delta: Interval | None = None
    # The changes in tokens per solved task and in tokens per session.
    tokens_change: Interval | None = None
    tokens_per_session_change: Interval | None = None


@dataclass(frozen=True)
class GateResult:
    against: str
    checks: list[GateCheck]
    notes: list[str]
    result: str
    exit_status: int
