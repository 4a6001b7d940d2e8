"""Rates that judges decide, corrected for the errors that their calibrations measured."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairtrial.runner.report.document import Part, Table
from fairtrial.runner.report.phrases import rate
from fairtrial.runner.verifiers.question import failed_only_by_a_judge
from fairtrial.stats.intervals import Floats, Interval
from fairtrial.stats.misclassification import Accuracy, corrected_rate

if TYPE_CHECKING:
    from fairtrial.runner.report.sample import Sample


@dataclass(frozen=True)
class JudgedRate:
    variant: str
    # None for the pass rate. Otherwise the rate is of the failure that this judge looks for.
    judge: str | None
    as_judged: float
    corrected: Interval


def judged_rates(samples: Mapping[str, "Sample"]) -> Iterator[JudgedRate]:
    for variant, sample in samples.items():
        results, graded = sample.arrays.results, sample.graded
        judges = _accuracies(graded)
        if not judges:
            continue
        given, reasons = results.column("judges"), results.column("reason")
        places = graded.positions.tolist()
        answers = np.array([[(given[p] or {}).get(j) for j in judges] for p in places], dtype=float)
        passed = graded.numbers("passed")
        eligible = np.maximum(passed, [failed_only_by_a_judge(reasons[p]) for p in places])
        clear = _corrected(graded, eligible, answers, list(judges.values()))
        yield JudgedRate(variant, None, _mean(graded, passed), clear)
        for (judge, accuracy), column in zip(judges.items(), answers.T, strict=True):
            if (asked := ~np.isnan(column)).any():
                own, said = graded.where(asked), column[asked]
                clear = _corrected(own, np.ones(len(said)), said[:, None], [accuracy])
                failing = Interval(1 - clear.value, 1 - clear.high, 1 - clear.low)
                yield JudgedRate(variant, judge, _mean(own, said), failing)


def judged_table(rates: Sequence[JudgedRate]) -> Iterator[Part]:
    if rates:
        rows = [
            [
                each.variant,
                f"{each.judge} failures" if each.judge else "passes",
                f"{each.as_judged:.1%}",
                rate(each.corrected),
            ]
            for each in rates
        ]
        yield Table(["variant", "rate of", "as judged", "corrected [95%]"], rows)
        yield (
            "The intervals include the doubt about each judge's own rates. Verdicts and the gate "
            "use the rates as judged."
        )


def _accuracies(sample: "Sample") -> dict[str, Accuracy]:
    groups, names = sample.arrays.results.groups, sample.arrays.task_names
    return {
        name: Accuracy(**vars(standing.accuracy))
        for task in (sample.tasks if groups else ())
        if (group := groups.get(names[task]))
        for name, standing in sorted(group.judges.items())
        if standing.accuracy
    }


def _corrected(
    sample: "Sample", eligible: Floats, answers: Floats, judges: Sequence[Accuracy]
) -> Interval:
    tasks = np.searchsorted(sample.tasks, sample.arrays.task[sample.positions])
    return corrected_rate(tasks, eligible, answers, judges, sample.scores().weights)


def _mean(sample: "Sample", values: Floats) -> float:
    tasks = np.searchsorted(sample.tasks, sample.arrays.task[sample.positions])
    means = np.bincount(tasks, values) / np.bincount(tasks)
    return float(np.average(means, weights=sample.scores().weights))
