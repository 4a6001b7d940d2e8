"""The record of a comparison that `--stop-early` ended."""

from typing import Annotated

from pydantic import Field

from fairtrial.records import Frozen
from fairtrial.stats.sequential import Reason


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
