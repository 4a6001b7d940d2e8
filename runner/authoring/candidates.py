"""Which tasks of an earlier run would teach the most as new cases."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Literal

from fairtrial.errors import InputError
from fairtrial.runner.authoring import journal
from fairtrial.runner.authoring.definition import require_known
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import TRACE, RunFolder, session_dir
from fairtrial.runner.store.rows import Row


@dataclass(frozen=True)
class Candidate:
    task: str
    # From 0 to 1.
    score: float
    pass_rates: dict[str, float]
    failing_trace: Path


def candidates(
    folder: Path | str | None = None,
    by: Literal["uncertainty", "disagreement"] = "uncertainty",
    category: str | None = None,
    suite: Suite | None = None,
) -> list[Candidate]:
    """Best first. Uncertainty is how one variant's trials differ; disagreement, how variants do.

    With a suite, only its cases are listed, and `folder` is by default its latest run.
    """
    if not (folder := folder or next(reversed(journal.runs(suite) if suite else []), None)):
        raise InputError("name a run's folder; the suite's journal has none")
    run = RunFolder(Path(folder))
    own = {case.id for case in suite.cases} if suite else run.manifest.tasks.keys()
    if category:
        known = {task.group.category for task in run.manifest.tasks.values() if task.group}
        require_known(category, known, "--category")
    graded: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in run.rows:
        group = run.manifest.tasks[row.task].group
        if row.task not in own:
            continue
        if row.outcome != "excluded" and category in (None, group and group.category):
            graded[row.task][row.variant].append(row)
    found = []
    for task, variants in graded.items():
        rates = {name: fmean(r.outcome == "pass" for r in rows) for name, rows in variants.items()}
        if by == "uncertainty":
            score = fmean(4 * rate * (1 - rate) for rate in rates.values())
        else:
            score = max(rates.values()) - min(rates.values())
        if score:
            failed = next(r for rows in variants.values() for r in rows if r.outcome == "fail")
            found.append(Candidate(task, score, rates, run.path / session_dir(failed.key) / TRACE))
    return sorted(found, key=lambda candidate: (-candidate.score, candidate.task))
