import numpy as np
import pytest

from fairtrial.stats.misclassification import Accuracy, corrected_rate


@pytest.mark.parametrize(
    ("tasks", "labels", "failing"), [(40, 15, 0.3), (400, 30, 0.5), (99, 60, 0.05)]
)
def test_the_interval_covers_the_true_rate(tasks, labels, failing):
    rng, covered, errors = np.random.default_rng(1), [], []
    while len(covered) < 200:
        tpr, tnr = rng.binomial(labels, [0.85, 0.92]) / labels
        # Only a judge that reaches 80% on its labels is ever used.
        if min(tpr, tnr) < 0.8:
            continue
        fails, eligible = rng.random(tasks) < failing, rng.random(tasks) < 0.9
        answers = rng.random(tasks) < np.where(fails, 0.85, 0.08)
        judges = [Accuracy(tpr, labels, tnr, labels)]
        found = corrected_rate(np.arange(tasks), eligible * 1.0, answers[:, None] * 1.0, judges)
        covered.append(found.low <= 0.9 * (1 - failing) <= found.high)
        errors.append(found.value - 0.9 * (1 - failing))
    assert np.mean(covered) >= 0.92
    assert abs(np.mean(errors)) < 0.025


def test_a_judge_that_was_not_asked_changes_nothing():
    answers = np.array([[0, np.nan], [1, np.nan], [0, np.nan], [0, np.nan]])
    judges = [Accuracy(1, 9, 1, 9), Accuracy(0.8, 9, 0.8, 9)]
    assert corrected_rate(np.arange(4), np.ones(4), answers, judges).value == 0.75
