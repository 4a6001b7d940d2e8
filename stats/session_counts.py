"""The sessions that each design takes to find a given difference four times out of five."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from fairtrial.stats.factorial import design_size
from fairtrial.stats.monitor import StoppingRule
from fairtrial.stats.one_trial import MIN_TASKS, SHARES, one_trial_boundaries
from fairtrial.stats.paired import ALPHA
from fairtrial.stats.power import Noise, tasks_needed, trials_needed
from fairtrial.stats.rounds import RoundsMonitor

# Boundaries and giving up cost some power, which a plan this much larger wins back.
_ALLOWANCE_FOR_STOPPING = 1.15
_PATHS = 2000


@dataclass(frozen=True)
class Goal:
    effect: float
    suite_size: int
    comparisons: int
    noise: Noise


@dataclass(frozen=True)
class RunSize:
    tasks: int
    trials: int
    # The sessions at most, and on average if every difference is the size sought.
    most: int
    expected: int
    # How many of the expected sessions are the baseline's.
    of_baseline: int


def fixed_size(goal: Goal) -> RunSize | None:
    if not (shape := _shape(goal)):
        return None
    each = shape[0] * shape[1]
    return RunSize(*shape, each * (goal.comparisons + 1), each * (goal.comparisons + 1), each)


def stopping_size(goal: Goal) -> RunSize | None:
    if not (shape := _shape(goal, allowance=_ALLOWANCE_FOR_STOPPING)):
        return None
    (tasks, trials), alpha = shape, ALPHA / goal.comparisons
    one_trial = trials == 1 and tasks >= MIN_TASKS
    if one_trial:
        information, limits, sizes = SHARES, one_trial_boundaries(alpha), np.array(SHARES) * tasks
    else:
        monitor = RoundsMonitor(tasks, trials, StoppingRule(goal.comparisons))
        information, limits = monitor.planned, monitor.planned_boundaries(alpha)
        sizes = np.array(monitor.looks, dtype=float)
    # Each comparison's running sum is a random walk, which drifts as far as 80% power requires.
    drift = float(special.ndtri(1 - alpha / 2) + special.ndtri(0.8)) * _ALLOWANCE_FOR_STOPPING**0.5
    steps, rng = np.diff(information, prepend=0), np.random.default_rng(0)
    paths = rng.normal(drift * steps, np.sqrt(steps), (_PATHS, len(steps))).cumsum(axis=1)
    crossed = paths > np.multiply(limits, np.sqrt(information))
    used = np.sort(np.where(crossed.any(axis=1), sizes[crossed.argmax(axis=1)], sizes[-1]))
    # The baseline goes on as long as the slowest comparison does.
    slowest = float(used @ np.diff(np.linspace(0, 1, _PATHS + 1) ** goal.comparisons))
    baseline = tasks if one_trial and goal.comparisons > 1 else round(slowest)
    expected = round(goal.comparisons * float(used.mean())) + baseline
    return RunSize(tasks, trials, tasks * trials * (goal.comparisons + 1), expected, baseline)


def factorial_size(goal: Goal) -> RunSize | None:
    """Each comparison is a factor. The count includes the confirmation of the profile."""
    rows = design_size(goal.comparisons)
    if not (shape := _shape(goal, sessions_a_side=rows // 2)):
        return None
    sessions = shape[0] * shape[1] * (rows + 2)
    return RunSize(*shape, sessions, sessions, 0)


def _shape(goal: Goal, allowance: float = 1, sessions_a_side: int = 1) -> tuple[int, int] | None:
    """The tasks and trials. Tasks tell more, so trials grow only if the suite is too small."""
    usable = math.floor(goal.suite_size / allowance)
    if not (repeats := trials_needed(goal.effect, usable, goal.comparisons, goal.noise)):
        return None
    trials = math.ceil(repeats / sessions_a_side)
    tasks = tasks_needed(goal.effect, trials * sessions_a_side, goal.comparisons, goal.noise)
    return min(goal.suite_size, math.ceil((tasks or usable) * allowance)), trials
