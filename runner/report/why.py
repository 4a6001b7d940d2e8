"""Which tasks changed between two variants, and how their failures differ."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np

from fairtrial.runner.report.findings import FailureKind, SessionLink, Why
from fairtrial.runner.report.sample import Sample
from fairtrial.stats.intervals import Floats, Mask

MAX_KINDS = 6
MAX_SESSIONS_OF_A_KIND = 30
_COLUMNS = ("stop", "reason", "failed_tests", "finish_reasons")


def why(sample: Sample, baseline: Sample) -> Why:
    ours, theirs = sample.graded.aligned(baseline.graded)
    (our_lowest, our_highest), (their_lowest, their_highest) = _extremes(ours), _extremes(theirs)
    broken, fixed = our_highest < their_lowest, our_lowest > their_highest
    flaky = (_passes_sometimes(ours) | _passes_sometimes(theirs)) & ~broken & ~fixed
    # The largest changes come first.
    order = np.argsort(-abs(ours.scores().means - theirs.scores().means).round(9), kind="stable")
    names = [ours.arrays.task_names[task] for task in ours.tasks[order].tolist()]
    return Why(
        broken=list(compress(names, broken[order])),
        fixed=list(compress(names, fixed[order])),
        flaky=list(compress(names, flaky[order])),
        failures=_failure_differences(ours, theirs),
    )


def _extremes(graded: Sample) -> tuple[Floats, Floats]:
    """Each task's lowest and highest score."""
    counts, scores = graded.scores().counts, graded.numbers("score")
    starts = np.cumsum(counts) - counts
    return np.minimum.reduceat(scores, starts), np.maximum.reduceat(scores, starts)


def _passes_sometimes(graded: Sample) -> Mask:
    rates = graded.scores("passed").means
    return (rates > 0) & (rates < 1)


def _failure_differences(ours: Sample, theirs: Sample) -> list[FailureKind]:
    found, before = _failures_by_kind(ours), _failures_by_kind(theirs)
    shares = {
        kind: (len(found[kind]) / len(ours), len(before[kind]) / len(theirs))
        for kind in sorted({*found, *before})
    }
    gaps = {kind: round(share - other, 9) for kind, (share, other) in shares.items()}
    largest = sorted(filter(gaps.get, gaps), key=lambda kind: -abs(gaps[kind]))[:MAX_KINDS]
    results, kinds = ours.arrays.results, []
    for kind in largest:
        positions = (found if gaps[kind] > 0 else before)[kind][:MAX_SESSIONS_OF_A_KIND]
        sessions = [SessionLink(*results.keys[position]) for position in positions]
        kinds.append(FailureKind(kind, *shares[kind], sessions))
    return kinds


def _failures_by_kind(graded: Sample) -> dict[str, list[int]]:
    columns = graded.arrays.results.columns
    present = {name: columns[name] for name in _COLUMNS if name in columns}
    failures = graded.where(graded.numbers("passed") == 0).positions.tolist() if present else []
    found = defaultdict(list)
    for position in failures:
        for kind in _kinds({name: column[position] for name, column in present.items()}):
            found[kind].append(position)
    return found


def _kinds(failure: Mapping[str, Any]) -> Iterator[str]:
    if stop := failure.get("stop"):
        yield f"ended: {stop}"
    if (failure.get("reason") or "").startswith(("the patch is empty", "empty patch")):
        yield "empty patch"
    if "length" in (failure.get("finish_reasons") or ()):
        yield "a reply was cut off"
    yield from (f"test failed: {test}" for test in dict.fromkeys(failure.get("failed_tests") or ()))
