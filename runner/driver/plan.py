"""A run as it is planned: its sessions, who carries them out, and its manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fairtrial.runner.config.options import RunOptions, SpendingOptions
from fairtrial.runner.session import Work
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.judges import judge_calls
from fairtrial.runner.worker.jobs import Assignment
from fairtrial.suites.task import Problem

if TYPE_CHECKING:
    from fairtrial.runner.driver.baseline_from import BorrowedRows
    from fairtrial.runner.driver.early_stop import EarlyStop


@dataclass(frozen=True)
class Plan:
    problems: Mapping[str, Problem]
    order: Sequence[SessionKey]
    manifest: Manifest
    assignment: Assignment
    run: RunOptions
    spending: SpendingOptions
    early_stop: "EarlyStop | None" = None
    borrowed: "BorrowedRows | None" = None
    # For `grade`: the work to be graded, in place of agents.
    predictions: Mapping[SessionKey, Work] = field(default_factory=dict)

    @cached_property
    def judge_calls(self) -> Mapping[tuple[str, int], int]:
        """For the whole run, counted by model and longest prompt."""
        return judge_calls((self.problems[key.task] for key in self.order), self.assignment.models)

    @property
    def paid_models(self) -> list[str]:
        return sorted(self.assignment.lineup.paid_models | {name for name, _ in self.judge_calls})
