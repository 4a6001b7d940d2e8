"""Whether a baseline that was taken from an earlier run still behaves as it did."""

import numpy as np

from fairtrial.runner.report.sample import Sample
from fairtrial.stats.intervals import Floats
from fairtrial.stats.paired import ALPHA
from fairtrial.stats.significance import sign_test


def changes_on_rerun(sample: Sample) -> Floats:
    """The score now less the stored score, on each task that was run again."""
    stored, graded = sample.arrays.results.design(sample.variant).stored, sample.graded
    if not stored:
        return np.empty(0)
    now = zip(graded.task_names, graded.scores().means, strict=True)
    return np.array([mean - stored.rerun[task] for task, mean in now if task in stored.rerun])


def has_drifted(sample: Sample) -> bool:
    changes = changes_on_rerun(sample).round(12)
    return sign_test(int((changes > 0).sum()), int((changes < 0).sum())) < ALPHA
