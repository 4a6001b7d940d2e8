"""What a run planned, and what it learnt of each task."""

from typing import Any

from fairtrial.records import Frozen
from fairtrial.suites.task import CaseGroup

FORMAT_VERSION = 1


class PlannedTask(Frozen):
    hash: str
    # Of what the agent gets alone, so that a regrade can take a mended answer key.
    given: str | None = None
    group: CaseGroup | None = None


class PlannedVariant(Frozen):
    # Everything that defines the variant. A resume with another definition is refused.
    definition: dict[str, Any]
    simulated: bool = False


class Manifest(Frozen):
    format: int = FORMAT_VERSION
    fairtrial: str
    grader: str
    created: str
    tasks: dict[str, PlannedTask]
    variants: dict[str, PlannedVariant]
    baseline: str
    trials: int
    # The options in force, as JSON, without secrets; `limits` are those that bind a session.
    settings: dict[str, Any]
    limits: dict[str, Any]
    sandbox: dict[str, str] = {}
    # For a public benchmark, all its instances: the leaderboard's denominator.
    benchmark_size: int | None = None
    # For `grade`, the sessions planned, as variant -> tasks. Otherwise every combination is.
    only_sessions: dict[str, tuple[str, ...]] | None = None
    # Variant -> why `--stop-early` dropped it, as `runner.stopping` records that.
    stopped: dict[str, dict[str, Any]] = {}


class TaskRecord(Frozen):
    """A task as it was prepared."""

    task: str
    image_id: str | None = None
    as_of: str | None = None
    # Test ids that the reference could not produce, and ids that matched only loosely.
    set_aside: tuple[str, ...] = ()
    loose_matches: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()


class Spend(Frozen):
    """Usage that no current row accounts for: a lost, retried or interrupted attempt."""

    task: str
    variant: str
    trial: int
    tokens: int
    cost: float | None = None
