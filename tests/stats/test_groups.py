import numpy as np

from fairtrial.stats.groups import across_groups, groups_differ
from fairtrial.stats.intervals import RATE, estimate

GROUPS = np.repeat(np.arange(12), (231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1))


def test_only_the_interval_over_groups_covers_the_rate_of_new_repositories():
    rng, hits = np.random.default_rng(0), []
    for _ in range(400):
        passed = 1.0 * (rng.random(500) < rng.uniform(0.3, 0.7, 12)[GROUPS])
        found = estimate(passed, RATE).interval(), across_groups(passed, GROUPS, RATE)
        hits.append([each.low <= 0.5 <= each.high for each in found])
    over_tasks, over_groups = np.mean(hits, axis=0)
    assert over_tasks < 0.7
    assert over_groups >= 0.93


def test_groups_are_found_to_differ_only_when_they_do():
    luck = np.random.default_rng(1).random(500)
    assert groups_differ(1.0 * (luck < 0.5), GROUPS, 0) > 0.05
    assert groups_differ(1.0 * (luck < np.where(GROUPS == 0, 0.7, 0.3)), GROUPS, 0) < 0.001
