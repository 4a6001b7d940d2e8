import numpy as np
import pytest
import simulation
from pytest import approx

from fairtrial.stats.cost import cost_change, cost_per_solved, pareto_front
from fairtrial.stats.intervals import DIFFERENCE, RATE, estimate


@pytest.mark.parametrize(
    ("values", "ends", "expected"),
    [
        ([1] * 13, RATE, (1, 0.795, 1)),
        ([1] * 10 + [0] * 3, RATE, (10 / 13, 0.488, 0.978)),
        ([1, 2 / 3, 1 / 3, 1 / 3, -1 / 3] + [0] * 8, DIFFERENCE, (2 / 13, -0.135, 0.401)),
    ],
)
def test_known_intervals(values, ends, expected):
    found = estimate(np.array(values, dtype=float), ends).interval()
    assert (found.value, found.low, found.high) == approx(expected, abs=5e-4)


@pytest.mark.parametrize("tasks", [6, 13, 30, 100])
@pytest.mark.parametrize("world", [(1, 0.5, 0.0), (3, 0.8, 0.1), (1, 0.97, -0.03)])
def test_intervals_cover_the_truth(tasks, world):
    assert simulation.coverage(np.random.default_rng(1), tasks, *world, runs=700).min() >= 0.92


def test_a_weighted_interval_covers_the_rate_over_traffic():
    rng = np.random.default_rng(2)
    rates, weights = np.repeat([0.9, 0.3], [5, 25]), np.repeat([0.7 / 5, 0.3 / 25], [5, 25])
    found = [estimate(1.0 * (rng.random(30) < rates), RATE, weights).interval() for _ in range(600)]
    assert np.mean([one.low <= 0.72 <= one.high for one in found]) >= 0.92
    assert np.mean([one.value for one in found]) == approx(0.72, abs=0.015)


def test_students_interval():
    found = estimate(np.array([1.0, 2.0, 3.0])).interval()
    assert (found.low, found.high) == approx((-0.484, 4.484), abs=1e-3)


def test_cost_intervals_cover_the_truth():
    rng = np.random.default_rng(3)
    hits = []
    for _ in range(500):
        base, other = simulation.outcomes(rng, 30, 3, [0.1]).mean(axis=1)
        spent = rng.gamma(4, 250, 30)
        own = cost_per_solved(spent, base)
        change = cost_change(spent * rng.gamma(50, 1.5 / 50, 30), other, spent, base)
        hits.append([own.low <= 2000 <= own.high, change.low <= 0.25 <= change.high])
    assert np.mean(hits, axis=0).min() >= 0.92


def test_nothing_solved_has_no_cost():
    spent, solved = np.array([5.0, 7.0]), np.array([1.0, 0.0])
    assert cost_per_solved(spent, solved).value == 12
    assert cost_per_solved(spent, solved * 0) is None
    assert cost_change(spent, solved, spent, solved * 0) is None


def test_the_front_keeps_ties_and_drops_the_beaten():
    rates, costs = np.array([0.5, 0.5, 0.5, 0.9, 0.4]), np.array([10, 10, 11, 50, 10])
    assert pareto_front(rates, costs) == [True, True, False, True, False]
