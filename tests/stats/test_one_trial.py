import numpy as np
import pytest
import simulation
from pytest import approx

from fairtrial.stats.one_trial import one_trial_boundaries


def test_known_boundaries():
    expected = [3.94, 3.85, 3.74, 3.57, 3.40, 3.24, 3.09, 2.94, 2.81, 2.68, 2.55, 2.41, 2.28, 2.14]
    assert one_trial_boundaries(0.05) == approx(expected, abs=0.01)


@pytest.mark.parametrize("stored", [False, True])
def test_equal_agents_seldom_get_a_verdict(stored):
    rng = np.random.default_rng(0)
    runs = [simulation.unrelated_equals(rng, 200, 1, variants=2) for _ in range(150)]
    assert sum(simulation.any_verdict(simulation.stop_early(run, stored)[0]) for run in runs) <= 11


@pytest.mark.parametrize("side", [0, 1])
def test_hidden_failures_win_nothing(side):
    rng = np.random.default_rng(1)
    equal = (simulation.unrelated_equals(rng, 200, 1, variants=3) for _ in range(30))
    runs = [simulation.excluding(rng, run, 0.5, failures_of=side) for run in equal]
    assert sum(simulation.any_verdict(simulation.stop_early(run)[0]) for run in runs) <= 2


def test_it_saves_more_than_rounds_do_and_more_again_with_earlier_systems():
    rng = np.random.default_rng(2)
    used = np.zeros(3)
    for _ in range(8):
        systems = simulation.outcomes(rng, 500, 1, [0.25, -0.2, 0.15, -0.3, 0.2] + [0] * 20)
        run, earlier = systems[:6], systems[6:, 0]
        ends = [
            simulation.stop_early(run, **o) for o in ({"rounds": True}, {}, {"earlier": earlier})
        ]
        assert ends[2][0] == simulation.verdicts(run)
        used += [share for _, share in ends]
    assert used[0] > used[1] > used[2]
