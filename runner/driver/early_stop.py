"""`--stop-early`: the order of a run's sessions, and which of them are still wanted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.driver.task_order import shuffled
from fairtrial.runner.report.sample import set_apart, traffic_weights
from fairtrial.runner.store.rows import Row, SessionKey
from fairtrial.runner.store.stops import Stop
from fairtrial.stats.intervals import Floats, Integers
from fairtrial.stats.monitor import Monitor, StoppingRule
from fairtrial.stats.one_trial import MIN_TASKS, OneTrialMonitor
from fairtrial.stats.paired import ALPHA, Pair
from fairtrial.stats.rounds import RoundsMonitor
from fairtrial.stats.scores import Scores, range_of, score_of
from fairtrial.suites.task import CaseGroup


def suits_one_trial_design(tasks: int, trials: int, groups: Collection[CaseGroup]) -> bool:
    """The design is checked only for large suites in which every task counts the same."""
    return trials == 1 and tasks >= MIN_TASKS and not groups


@dataclass(frozen=True)
class StoppingPlan:
    tasks: Sequence[str]
    variants: Sequence[str]
    baseline: str
    trials: int
    groups: Mapping[str, CaseGroup] = field(default_factory=dict)
    one_trial_design: bool = False
    stored_baseline: bool = False
    # Each earlier system's mean score on each task, from `--pilot`.
    earlier: Sequence[Mapping[str, float]] = ()
    alpha: float = ALPHA


class EarlyStop:
    """Decides only on complete prefixes of its order, so the pace of sessions changes nothing."""

    def __init__(self, plan: StoppingPlan, options: DecisionOptions) -> None:
        self._plan, self._tasks = plan, shuffled(plan.tasks, options.seed)
        self._place = {task: place for place, task in enumerate(self._tasks)}
        self._open = [variant for variant in plan.variants if variant != plan.baseline]
        # With a single comparison, a whole baseline would cost more sessions than it saves.
        self._whole_baseline = plan.one_trial_design and (
            plan.stored_baseline or len(self._open) > 1
        )
        self._monitor, self._look = self._new_monitor(options), 0
        groups = [plan.groups.get(task) for task in self._tasks]
        self._counted = np.array([not set_apart(group) for group in groups])
        self._weights = traffic_weights(groups)
        # Each variant's scores by place in the order, where NaN is an exclusion.
        planned = len(self._tasks) * plan.trials
        self._scores = {variant: np.full(planned, np.nan) for variant in plan.variants}
        self._seen = {variant: np.zeros(planned + 1, dtype=bool) for variant in plan.variants}
        self._broken_task = {variant: np.zeros(planned, dtype=bool) for variant in plan.variants}
        self._complete = dict.fromkeys(plan.variants, 0)
        self._stops: dict[str, Stop] = {}

    def order(self) -> Iterator[SessionKey]:
        baseline, first_look = self._plan.baseline, self._monitor.looks[0]
        for trial in range(1, self._plan.trials + 1):
            for place, task in enumerate(self._tasks):
                if self._whole_baseline and place == first_look:
                    yield from (SessionKey(later, baseline, 1) for later in self._tasks[place:])
                for variant in self._plan.variants:
                    if not (self._whole_baseline and variant == baseline and place >= first_look):
                        yield SessionKey(task, variant, trial)

    def observe(self, row: Row) -> None:
        known = row.variant in self._scores and row.task in self._place
        if not known or row.trial > self._plan.trials:
            return
        position = (row.trial - 1) * len(self._tasks) + self._place[row.task]
        self._scores[row.variant][position] = score_of(row.outcome, row.score)
        self._broken_task[row.variant][position] = row.scope == "task"
        self._seen[row.variant][position] = True
        while self._seen[row.variant][self._complete[row.variant]]:
            self._complete[row.variant] += 1
        while self._open and self._look < len(self._monitor.looks):
            if any(self._complete[name] < size for name, size in self._next_look().items()):
                break
            self._decide()
            self._look += 1

    def wanted(self, key: SessionKey) -> bool:
        if key.variant == self._plan.baseline:
            return bool(self._open) or not self._stops
        return key.variant not in self._stops

    @property
    def stopped(self) -> dict[str, dict[str, Any]]:
        stops = self._stops.items()
        return {name: stop.model_dump(mode="json", exclude_defaults=True) for name, stop in stops}

    def _new_monitor(self, options: DecisionOptions) -> Monitor:
        # "Probably no difference" is no ground for removing a guard.
        futility = options.profile_out is None
        rule = StoppingRule(len(self._open), options.margin, futility, self._plan.alpha)
        if not self._plan.one_trial_design:
            return RoundsMonitor(len(self._tasks), self._plan.trials, rule)
        systems = [system for system in self._plan.earlier if system.keys() & self._place]
        earlier = np.array([[*map(system.get, self._tasks)] for system in systems], dtype=float)
        return OneTrialMonitor(
            len(self._tasks), rule, self._whole_baseline, earlier if systems else None
        )

    def _next_look(self) -> dict[str, int]:
        """The sessions that it needs of the baseline, and of each variant still running."""
        size = self._monitor.looks[self._look]
        of_baseline = len(self._tasks) if self._whole_baseline else size
        return {self._plan.baseline: of_baseline} | dict.fromkeys(self._open, size)

    def _decide(self) -> None:
        sessions = [self._sessions(name, size) for name, size in self._next_look().items()]
        ends = range_of(np.concatenate([scores for _, scores in sessions]))
        baseline, *others = (
            replace(Scores.of(*own, len(self._tasks), ends), weights=self._weights)
            for own in sessions
        )
        pairs = {name: Pair(own, baseline) for name, own in zip(self._open, others, strict=True)}
        size = self._monitor.looks[self._look]
        rounds, part = divmod(size, len(self._tasks))
        for variant, decision in self._monitor.decide(self._look, pairs).items():
            self._open.remove(variant)
            self._stops[variant] = Stop(
                **vars(decision),
                baseline=self._plan.baseline,
                rounds=rounds,
                next_round=tuple(self._tasks[:part]),
                sessions=size,
                saved=len(self._tasks) * self._plan.trials - size,
                whole_baseline=self._whole_baseline,
            )

    def _sessions(self, variant: str, size: int) -> tuple[Integers, Floats]:
        """The task and score of each counted session among the variant's first `size`."""
        tasks = np.arange(size) % len(self._tasks)
        kept = self._counted[tasks] & ~self._broken_task[variant][:size]
        return tasks[kept], self._scores[variant][:size][kept]
