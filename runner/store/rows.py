"""One session's result, as stored and exported."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fairtrial.records import Frozen

# The stage of exclusions that stopped a run.
OUTAGE = "outage"
Outcome = Literal["pass", "fail", "excluded"]


class SessionKey(NamedTuple):
    task: str
    variant: str
    trial: int


class Row(Frozen):
    task: str
    variant: str
    trial: int
    outcome: Outcome
    # None for an exclusion. Where a stored row or a table gives none, it is 1 for a pass, else 0.
    score: float | None = None
    reason: str | None = None
    # None where the model did not report its usage, which is not the same as zero.
    tokens: int | None = None
    cached_tokens: int | None = None
    steps: int | None = None
    seconds: float | None = None
    prompt_tokens: int | None = None
    cost: float | None = None
    task_hash: str | None = None
    simulated: bool = False

    # Why the agent ended, whatever the verdict: finished, steps, tokens, time, context, ...
    stop: str | None = None
    guards: dict[str, int] = {}
    metrics: dict[str, float] = {}
    judges: dict[str, bool | None] = {}
    # What the session audit found, as kind -> evidence.
    flags: dict[str, str] = {}
    failed_tests: tuple[str, ...] = ()
    # Things on record that accuse nobody, such as a patch applied with fuzz.
    notes: tuple[str, ...] = ()

    # For exclusions: the stage, the log's path within the run, and what the exclusion follows.
    # `task` takes in every variant alike; `patch` is counted against the variant.
    stage: str | None = None
    log: str | None = None
    scope: Literal["task", "session", "patch"] | None = None

    def excluded(self, stage: str, reason: str, scope: str) -> "Row":
        changes = {"outcome": "excluded", "stage": stage, "reason": reason, "scope": scope}
        return self.model_copy(update=changes)

    @property
    def has_work(self) -> bool:
        """Whether an agent ended and its patch is stored, so that only grading need be redone."""
        return self.stop is not None

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.task, self.variant, self.trial)


class Ungraded(Frozen):
    """An agent's stored work. It awaits a verdict until its session gets a row past `after`."""

    row: Row
    # How many rows the run had by then.
    after: int


@dataclass(frozen=True)
class Artifacts:
    """What a session leaves beside its row. The trace's events are those of `agent.protocol`."""

    patch: bytes = b""
    trace: tuple[dict[str, Any], ...] = ()
    test_log: bytes = b""
