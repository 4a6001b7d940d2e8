"""One session's result, as stored and exported."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import AliasChoices, Field

from fairtrial.records import Frozen

# The stage of the exclusions that an outage caused when it stopped a run. A resume runs them.
OUTAGE = "outage"
Outcome = Literal["pass", "fail", "excluded"]


class SessionKey(NamedTuple):
    task: str
    variant: str
    trial: int


class Attempt(Frozen, extra="ignore"):
    """The agent's half of a row, which is all that is known of a session until it is graded."""

    task: str
    variant: str
    trial: int
    stop: str | None = None
    steps: int | None = None
    seconds: float | None = None
    tokens: int | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None
    guards: dict[str, int] = {}
    simulated: bool = False
    copied_from: str | None = None
    reasoning_tokens: int | None = None
    finish_reasons: dict[str, int] = {}
    model_calls: dict[str, int] = {}
    effects: dict[str, bool] = {}
    warnings: tuple[str, ...] = ()

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.task, self.variant, self.trial)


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
    # The earlier run that `--baseline-from` took it from, and that paid for it.
    copied_from: str | None = None

    # Why the agent ended, whatever the verdict: finished, steps, tokens, time, context, ...
    stop: str | None = None
    guards: dict[str, int] = {}
    metrics: dict[str, float] = {}
    judges: dict[str, bool | None] = {}
    judge_replies: dict[str, str] = {}
    # What the session audit found, as kind -> evidence.
    flags: dict[str, str] = {}
    failed_tests: tuple[str, ...] = ()
    # For a Harbor task: work, system, shared or separate.
    seal: str | None = None
    # What became of a failure that was graded again, after a timeout, a crash or a flaky test.
    second_grading: Literal["same", "changed"] | None = None
    # Remarks that do not affect the verdict, such as that a patch needed fuzz to apply.
    notes: tuple[str, ...] = ()
    # The part of the completions that was reasoning, where the provider says.
    reasoning_tokens: int | None = None
    # Its model calls, counted by how each ended, and by the model and settings that each used.
    finish_reasons: dict[str, int] = {}
    model_calls: dict[str, int] = {}
    # Whether each file, skill or MCP server that the variant changes made a difference here.
    effects: dict[str, bool] = {}
    # What an outside agent itself warned of, such as a model that it does not know.
    warnings: tuple[str, ...] = ()

    # An exclusion has the stage that failed, the path of its log within the run, and a scope.
    # A `task` exclusion hits every variant alike, and a `patch` one counts against its variant.
    stage: str | None = None
    log: str | None = None
    scope: Literal["task", "session", "patch"] | None = None

    @staticmethod
    def of(attempt: Attempt, **verdict: Any) -> "Row":
        return Row(**vars(attempt), **verdict)

    @property
    def attempt(self) -> Attempt:
        return Attempt(**vars(self))

    @property
    def has_work(self) -> bool:
        """Whether an agent ended and its patch is stored, so that only grading need be redone."""
        return self.stop is not None

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.task, self.variant, self.trial)


class Ungraded(Frozen):
    """An agent's stored work. It awaits a verdict until its session gets a row past `after`."""

    # Format 1 stored a whole row here, with a placeholder for its verdict.
    attempt: Attempt = Field(validation_alias=AliasChoices("attempt", "row"))
    # How many rows the run had by then.
    after: int


@dataclass(frozen=True)
class Artifacts:
    """What a session leaves beside its row. `store.trace` lists the trace's events."""

    patch: bytes = b""
    trace: tuple[dict[str, Any], ...] = ()
    test_log: bytes = b""
