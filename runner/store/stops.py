"""The record of a comparison that `--stop-early` ended."""

from typing import Annotated

from pydantic import Field

from fairtrial.records import Frozen
from fairtrial.stats.intervals import Interval
from fairtrial.stats.monitor import Reason
from fairtrial.stats.paired import Verdict


class Stop(Frozen):
    """How a comparison ended, and exactly which sessions it rests on."""

    baseline: str
    reason: Reason
    boundary: float
    # Every task's first `rounds` trials, and the next trial of `next_round`.
    rounds: Annotated[int, Field(ge=0, le=10**9)]
    next_round: tuple[str, ...]
    sessions: int
    # Zero for a comparison that went on to the last look.
    saved: int
    # The verdict that crossed its boundary, unless the exclusions went mostly against it.
    provisional: Verdict | None = None
    # The one-trial design's estimate for the whole suite, and its p-value.
    delta: Interval | None = None
    p: float | None = None
    # Whether the baseline ran every task, however soon the others stopped.
    whole_baseline: bool = False
