"""`--by`: the figures for each repository, category or tag."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from fairtrial.errors import InputError
from fairtrial.runner.report.findings import Breakdown, GroupFigures
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Sample
from fairtrial.runner.store.designs import TaskLabels, repository_in_name
from fairtrial.stats.groups import across_groups, groups_differ
from fairtrial.stats.intervals import RATE, UNBOUNDED, Floats, Range
from fairtrial.stats.paired import Method

FIELDS = ("repository", "category", "tag")
MAX_GROUPS = 2000
_NO_LABELS, _NO_GROUP = TaskLabels(), "(none)"


def groups_of(results: Results, task: str, field: str) -> tuple[str, ...]:
    labels = results.labels.get(task, _NO_LABELS)
    if field == "tag":
        return labels.tags
    if field == "category":
        found = results.groups[task].category if task in results.groups else labels.category
    else:
        found = labels.repository or repository_in_name(task)
    return (found,) if found else ()


def repositories(results: Results, tasks: Iterable[str]) -> int:
    return len({name for task in tasks for name in groups_of(results, task, "repository")})


def break_down(
    samples: Mapping[str, Sample], baseline: str, field: str, method: Method
) -> list[Breakdown]:
    if field not in FIELDS:
        raise InputError(f"--by: expected repository, category or tag, not {field!r}")
    if not samples:
        raise InputError("--by: a factorial run has no variant to break down until it is confirmed")
    arrays = samples[baseline].arrays
    labels = [groups_of(arrays.results, task, field) for task in arrays.task_names]
    if not (distinct := {name for names in labels for name in names}):
        raise InputError(f"--by: these results give no task a {field}; a table can, in a column")
    if len(distinct) > MAX_GROUPS:
        raise InputError(f"--by {field}: {len(distinct):,} groups; the limit is {MAX_GROUPS:,}")

    found = []
    for name, sample in samples.items():
        scores, own = sample.graded.scores(), [labels[task] for task in sample.graded.tasks]
        ends = RATE if arrays.range == RATE else UNBOUNDED
        found.append(_by_group(name, "rate", scores.means, scores.weights, own, ends, method))
        if name != baseline:
            reference = samples[baseline].up_to(arrays.results.stops.get(name))
            ours, theirs = sample.graded.aligned(reference.graded)
            pair, own = ours.paired_with(theirs), [labels[task] for task in ours.tasks]
            values = pair.differences
            found.append(
                _by_group(name, "difference", values, pair.weights, own, pair.ends, method)
            )
    return found


def _by_group(
    variant: str,
    of: Literal["rate", "difference"],
    values: Floats,
    weights: Floats | None,
    labels: Sequence[tuple[str, ...]],
    ends: Range,
    method: Method,
) -> Breakdown:
    members = defaultdict(list)
    for place, names in enumerate(labels):
        for name in dict.fromkeys(names or [_NO_GROUP]):
            members[name].append(place)
    groups = [
        GroupFigures(name, len(members[name]), value)
        for name in sorted(members, key=lambda name: (-len(members[name]), name))
        if (value := method.interval(values[members[name]], ends))
    ]
    # A task may have several tags. The test needs disjoint groups, so it takes each combination.
    numbers: dict[frozenset[str], int] = {}
    disjoint = np.array([numbers.setdefault(frozenset(own), len(numbers)) for own in labels])
    if len(numbers) < 2:
        return Breakdown(variant, of, groups, None, None)
    p = groups_differ(values, disjoint, method.seed)
    return Breakdown(variant, of, groups, p, across_groups(values, disjoint, ends, weights))
