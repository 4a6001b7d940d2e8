import numpy as np
import pytest
import simulation

from fairtrial.stats.factorial import MAX_FACTORS, design_for


@pytest.mark.parametrize("factors", range(1, MAX_FACTORS + 1))
def test_on_every_task_the_factors_are_balanced_and_orthogonal(factors):
    signs = np.where(design_for("a-task", factors, 0), 1, -1)
    assert not signs.sum(axis=0).any()
    assert (signs.T @ signs == len(signs) * np.eye(factors)).all()


def test_the_design_that_stored_runs_are_read_with_never_changes():
    assert design_for("a-task", 3, 0).astype(int).tolist() == [
        [0, 1, 1],
        [1, 1, 0],
        [1, 0, 1],
        [0, 0, 0],
    ]


def test_effects_are_found_and_the_profile_drops_what_only_costs():
    rng = np.random.default_rng(0)
    results = simulation.factorial(
        rng, 400, 5, lambda on: 0.4 + 0.2 * on[..., 0] - 0.15 * on[..., 1], saving=0.2
    )
    found = results.report().factorial
    assert [effect.verdict for effect in found.effects] == ["better", "worse"] + [
        "inconclusive"
    ] * 3
    assert found.effects[0].delta.low < 0.2 < found.effects[0].delta.high
    assert found.effects[2].tokens_per_session_change.low > 0
    assert [guard.verdict for guard in found.guards[:2]] == ["KEEP", "remove"]
    assert found.profile.startswith("none+f0")
    assert not found.covers


def test_two_factors_that_cover_for_each_other_are_named():
    rng = np.random.default_rng(1)
    results = simulation.factorial(rng, 300, 7, lambda on: 0.3 + 0.3 * (on[..., 2] | on[..., 5]))
    report = results.report()
    (cover,) = report.factorial.covers
    assert cover.factors == ("f2", "f5")
    assert cover.interaction.value == pytest.approx(-0.3, abs=0.11)
    assert "f2 and f5 cover for each other" in report.text()
    assert [e.verdict for e in report.factorial.effects].count("inconclusive") == 5


def test_factors_that_do_nothing_seldom_get_a_verdict():
    rng = np.random.default_rng(2)
    runs = (simulation.factorial(rng, 40, 3, lambda on: 0.5) for _ in range(60))
    assert sum(simulation.any_verdict(simulation.factor_verdicts(run)) for run in runs) <= 4
