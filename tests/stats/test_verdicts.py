from itertools import product

import numpy as np
import pytest
import simulation
from pytest import approx

from fairtrial.stats.boundaries import boundaries, obrien_fleming
from fairtrial.stats.monitor import StoppingRule
from fairtrial.stats.paired import Method, Pair
from fairtrial.stats.rounds import RoundsMonitor
from fairtrial.stats.scores import Scores
from fairtrial.stats.significance import MAX_EXACT_TASKS, holm, sign_flip_test, sign_test
from fairtrial.stats.verdicts import compare, significance_level


def test_known_p_values():
    assert sign_flip_test(np.array([3, 2, 1, 1, -1] + [0] * 8) / 3, 3) == approx(0.25)
    assert sign_test(4, 1) == approx(0.375)
    assert sign_flip_test(np.zeros(5), 1) == 1
    assert holm([0.04, 0.01, 0.03, 0.5]) == approx([0.09, 0.04, 0.09, 0.5])


def test_the_sign_flip_test_equals_trying_every_sign():
    rng = np.random.default_rng(0)
    signs = np.array(list(product([-1, 1], repeat=9)))
    for _ in range(200):
        steps = rng.integers(-12, 13, 9)
        expected = np.mean(abs(signs @ steps) >= abs(steps.sum()))
        assert sign_flip_test(steps / 12, 12) == approx(expected)


def test_the_approximations_agree_with_the_exact_test():
    differences = np.random.default_rng(4).choice([-3, -1, 1, 3], MAX_EXACT_TASKS) / 3
    exact = sign_flip_test(differences, 3)
    assert sign_flip_test(np.append(differences, [1 / 3, -1 / 3]), 3) == approx(exact, abs=0.01)
    few = differences[:30]
    assert sign_flip_test(few, 3 * 10**30) == approx(sign_flip_test(few, 3), abs=0.015)


@pytest.mark.parametrize(("tasks", "trials"), [(13, 3), (30, 3), (100, 1)])
def test_twelve_equal_variants_seldom_get_a_verdict(tasks, trials):
    rng = np.random.default_rng(5)
    runs = [simulation.outcomes(rng, tasks, trials, [0] * 11) for _ in range(100)]
    assert np.mean([simulation.any_verdict(simulation.verdicts(run)) for run in runs]) <= 0.05
    assert np.mean([simulation.any_verdict(simulation.stop_early(run)[0]) for run in runs]) <= 0.05


def test_equal_agents_with_different_strengths_seldom_get_an_early_verdict():
    rng = np.random.default_rng(8)
    runs = [simulation.unrelated_equals(rng, 80, 5, variants=12) for _ in range(100)]
    assert np.mean([simulation.any_verdict(simulation.stop_early(run)[0]) for run in runs]) <= 0.05


def test_trials_that_only_repeat_each_other_are_not_waited_for():
    first_trial = np.zeros((3, 1, 80), dtype=bool)
    first_trial[0, 0, :30] = first_trial[1, 0, 4:54] = first_trial[2, 0, 10:46] = True
    reasons, share = simulation.stop_early(first_trial.repeat(10, axis=1))
    assert reasons == ["better", "futile"]
    assert share <= 0.15


def test_stopping_early_finds_large_effects_with_few_sessions():
    run = simulation.outcomes(np.random.default_rng(6), 500, 3, [0.2, -0.2, 0])
    reasons, share = simulation.stop_early(run)
    assert reasons[:2] == ["better", "worse"]
    assert reasons[2] in ("equivalent", "futile")
    assert share < 0.6


def test_boundaries_are_those_that_lan_and_demets_tabulate():
    found = boundaries((1, 2, 3, 4, 5), obrien_fleming((0.2, 0.4, 0.6, 0.8, 1.0), 0.05))
    assert found == approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=2e-3)


def test_boundaries_keep_the_error_however_soon_it_is_spent():
    information = np.array([1, 4, 5, 5.2])
    steps = (
        np.random.default_rng(7).normal(size=(200_000, 4)) * np.diff(information, prepend=0) ** 0.5
    )
    z = steps.cumsum(axis=1) / information**0.5
    for progress in ((0.1, 0.2, 0.3, 1), (0.7, 0.9, 0.9, 1)):
        crossed = (abs(z) > boundaries(tuple(information), obrien_fleming(progress, 0.05))).any(
            axis=1
        )
        assert crossed.mean() == approx(0.05, abs=0.002)


def test_exclusions_cannot_buy_a_verdict():
    ones = np.ones(40, dtype=int)
    baseline = Scores(ones, ones, 2 * ones, 0 * ones)
    dodger = Pair(Scores(ones, ones, ones, ones), baseline)
    honest = Pair(Scores(2 * ones, 2 * ones, 2 * ones, np.eye(40, dtype=int)[0]), baseline)
    found = compare([dodger, honest], Method())
    assert [f.verdict for f in found] == ["inconclusive", "better"]
    assert "it looks better" in found[0].note
    assert found[0].provisional is None
    monitor = RoundsMonitor(40, 2, StoppingRule(comparisons=2))
    decided = monitor.decide(len(monitor.looks) - 1, {"dodger": dodger, "honest": honest})
    assert (decided["dodger"].reason, decided["honest"].reason) == ("inconclusive", "better")


def test_random_exclusions_leave_a_real_gain_at_least_provisional():
    rng = np.random.default_rng(9)
    runs = (simulation.outcomes(rng, 500, 3, [0.05]) for _ in range(60))
    found = [simulation.verdicts(simulation.excluding(rng, run, 0.05))[0] for run in runs]
    assert found.count("better?") + found.count("better") >= 54


@pytest.mark.parametrize("side", [0, 1])
def test_exclusions_that_hide_one_sides_failures_win_nothing(side):
    rng = np.random.default_rng(10)
    runs = [
        simulation.excluding(rng, simulation.outcomes(rng, 300, 3, [0]), 0.4, side)
        for _ in range(60)
    ]
    assert sum(simulation.any_verdict(simulation.verdicts(run)) for run in runs) <= 3


def test_a_provisional_verdict_says_how_many_exclusions_would_overturn_it():
    scores = np.zeros((2, 1, 40))
    scores[1, 0, :12], scores[0, 0, 30:], scores[1, 0, 30:] = 1, np.nan, np.nan
    (found,) = compare(simulation.pairs(scores), Method())
    # The first ten against it make ten ties, and each one after that makes a loss.
    assert sign_test(12, 3) < 0.05 < sign_test(12, 4)
    assert found.note == "better, unless 14 of the 20 excluded sessions went against it"
    assert (found.verdict, found.provisional) == ("inconclusive", "better")


def test_extending_until_a_verdict_appears_seldom_finds_a_false_one():
    rng = np.random.default_rng(11)
    runs = [simulation.outcomes(rng, 200, 8, [0]) for _ in range(200)]

    def false_verdicts(level):
        looks = (
            [simulation.verdicts(run[:, :k], level(k))[0] for k in range(1, 9)] for run in runs
        )
        return np.mean([simulation.any_verdict(found) for found in looks])

    assert false_verdicts(significance_level) < 0.08
    assert false_verdicts(lambda _: 0.05) > 0.12
