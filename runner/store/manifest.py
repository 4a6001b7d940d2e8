"""What a run planned, and what it learnt of each task."""

from typing import Any

from fairtrial.records import Frozen
from fairtrial.runner.store.designs import Design, TaskLabels
from fairtrial.suites.task import CaseGroup

FORMAT_VERSION = 2


class PlannedTask(Frozen):
    """Digests of what a task's rows depend on. None means that format 1 did not record it."""

    hash: str
    # The part that the agent is given, so that a regrade can accept a mended answer key.
    given: str | None = None
    recipe: str | None = None
    grader: str
    regradable: bool = True
    group: CaseGroup | None = None
    labels: TaskLabels | None = None


class PlannedVariant(Frozen):
    """What a variant's rows depend on. None means that format 1 did not record it."""

    definition: dict[str, Any]
    # A digest of the code that its agent runs, and the servers that answer its models.
    code: str | None = None
    servers: tuple[str, ...] | None = None
    simulated: bool = False
    # Whether its agent is handed the reference solution, which it may then copy unflagged.
    has_reference: bool = False


class Manifest(Frozen):
    format: int = FORMAT_VERSION
    fairtrial: str
    created: str
    tasks: dict[str, PlannedTask]
    variants: dict[str, PlannedVariant]
    baseline: str
    trials: int
    # The options in force, as JSON, without secrets; `limits` are those that bind a session.
    settings: dict[str, Any]
    limits: dict[str, Any]
    # The names of the options that were given by a command and not by the configuration file.
    given: tuple[str, ...] = ()
    # The version of the price list that its costs were worked out from.
    price_list: str | None = None
    # Ways in which its earlier rows differ from its later ones. The report repeats them.
    caveats: tuple[str, ...] = ()
    sandbox: dict[str, str] = {}
    # For a public benchmark, all its instances: the leaderboard's denominator.
    benchmark_size: int | None = None
    # For `grade`, the sessions planned, as variant -> tasks. Otherwise every combination is.
    only_sessions: dict[str, tuple[str, ...]] | None = None
    # Variant -> why `--stop-early` dropped it, as `store.stops` describes.
    stopped: dict[str, dict[str, Any]] = {}
    designs: dict[str, Design] = {}


class TaskRecord(Frozen):
    """A task as it was prepared."""

    task: str
    image_id: str | None = None
    as_of: str | None = None
    # Test ids that the reference could not produce, and ids that matched only loosely.
    set_aside: tuple[str, ...] = ()
    loose_matches: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()
    # What the tests demand and an agent is not given.
    unfair: tuple[str, ...] = ()
    # True if no row rests on the task's earlier images.
    replaces: bool = False


class Spend(Frozen):
    """Usage that no current row accounts for: a lost, retried or interrupted attempt, or judges.

    It is negative where a later attempt took over what an earlier one had paid for.
    """

    task: str
    variant: str
    trial: int
    tokens: int
    cost: float | None = None
    # It paid for the judges of a session that was graded, so nothing was lost.
    judging: bool = False
    # It was spent after the agent's work had been stored, so that work does not show it.
    late: bool = False
