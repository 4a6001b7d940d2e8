import numpy as np
import pytest
import simulation
from pytest import approx

from fairtrial.stats.power import (
    Noise,
    detectable_effect,
    measure_noise,
    tasks_needed,
    trials_needed,
)


@pytest.mark.parametrize(
    ("tasks", "points"),
    [(13, [56, 54, 54, 75]), (30, [34, 27, 25, 40]), (100, [16, 12, 10, 17]), (500, [6, 4, 3, 6])],
)
def test_known_detectable_effects(tasks, points):
    designs = [(1, 1), (3, 1), (5, 1), (3, 12)]
    assert [round(100 * detectable_effect(tasks, *d, Noise())) for d in designs] == points


def test_five_tasks_can_show_nothing():
    assert detectable_effect(5, 100, 1, Noise()) is None


def test_the_detectable_effect_is_detected_four_times_in_five_and_half_of_it_is_not():
    rng, effect = np.random.default_rng(0), detectable_effect(100, 3, 1, Noise())
    whole, half = (
        [simulation.verdicts(simulation.outcomes(rng, 100, 3, [gain])) for _ in range(200)]
        for gain in (effect, effect / 2)
    )
    assert whole.count(["better"]) >= 160
    assert half.count(["better"]) < 120


def test_the_sizes_needed_are_the_least_that_do():
    tasks, trials = tasks_needed(0.1, 3, 1, Noise()), trials_needed(0.11, 100, 1, Noise())
    assert (
        detectable_effect(tasks, 3, 1, Noise()) <= 0.1 < detectable_effect(tasks - 1, 3, 1, Noise())
    )
    assert trials == 4
    assert trials_needed(0.1, 13, 1, Noise()) is None


def test_a_pilot_gives_back_the_noise_that_made_it():
    rng = np.random.default_rng(1)
    rates = simulation.task_rates(rng, 0.5, (2, 1, 4000))
    (pair,) = simulation.pairs(rng.random((2, 3, 4000)) < rates)
    noise = measure_noise([pair.variant, pair.baseline], [pair])
    assert (noise.within, noise.between) == approx((0.10, 0.30), abs=0.02)
