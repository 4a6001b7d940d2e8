"""What a solved task costs. `spent` and `solved` are each task's means over its trials."""

import numpy as np

from fairtrial.stats.intervals import Floats, Interval, estimate


def cost_per_solved(spent: Floats, solved: Floats) -> Interval | None:
    """None when nothing was solved."""
    if not solved.any():
        return None
    if not spent.any():
        return Interval(0.0, 0.0, 0.0)
    return _log_interval(float(spent.sum() / solved.sum()), *_linearised(spent, solved, False))


def cost_change(
    spent: Floats, solved: Floats, base_spent: Floats, base_solved: Floats
) -> Interval | None:
    """The relative change on the same tasks: 0.25 is a quarter more than the baseline."""
    if not all(values.any() for values in (spent, solved, base_spent, base_solved)):
        return None
    centre, influence = _linearised(spent, solved, True)
    base_centre, base_influence = _linearised(base_spent, base_solved, False)
    value = float(spent.sum() / solved.sum() / (base_spent.sum() / base_solved.sum()))
    ratio = _log_interval(value, centre - base_centre, influence - base_influence)
    return Interval(ratio.value - 1, ratio.low - 1, ratio.high - 1)


def spending_change(spent: Floats, base_spent: Floats) -> Interval | None:
    """The relative change in a session's cost, as the mean log ratio over the tasks."""
    metered = (spent > 0) & (base_spent > 0)
    if not metered.any():
        return None
    ratio = estimate(np.log(spent[metered] / base_spent[metered])).interval()
    return Interval(*np.expm1([ratio.value, ratio.low, ratio.high]).tolist())


def pareto_front(rates: Floats, costs: Floats) -> list[bool]:
    """For each point, whether no other is as good for less, or better for the same."""
    rates = rates.round(12)
    return [
        not ((rates >= rate) & (costs <= cost) & ((rates > rate) | (costs < cost))).any()
        for rate, cost in zip(rates, costs, strict=True)
    ]


def _linearised(spent: Floats, solved: Floats, swap: bool) -> tuple[float, Floats]:
    """The log cost and each task's influence on it, after adding two made-up tasks.

    One is a costly failure and one a cheap pass, which widens the interval on small suites.
    """
    order = slice(None, None, -1 if swap else 1)
    spent = np.append(spent, (spent.max(), spent.min())[order])
    solved = np.append(solved, (0, 1)[order])
    return float(np.log(spent.sum() / solved.sum())), spent / spent.mean() - solved / solved.mean()


def _log_interval(value: float, centre: float, influence: Floats) -> Interval:
    around = estimate(influence + centre).interval()
    low, high = np.exp([around.low, around.high]).tolist()
    return Interval(value, min(value, low), max(value, high))
