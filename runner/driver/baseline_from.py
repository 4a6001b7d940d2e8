"""`--baseline-from`: the baseline's sessions, taken from an earlier run and not paid for again."""

import math
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from fairtrial.errors import InfrastructureError, InputError, suggestion
from fairtrial.runner.driver.task_order import sampled
from fairtrial.runner.identity import differences
from fairtrial.runner.report.results import load
from fairtrial.runner.store.designs import StoredBaseline
from fairtrial.runner.store.folder import RunFolder, session_dir
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.writer import RunWriter
from fairtrial.text import listed

_MOST_TASKS_RERUN = 20


@dataclass(frozen=True)
class BorrowedRows:
    rows: list[Row]
    record: StoredBaseline
    # The folder that has their patches and traces. A table has none.
    folder: Path | None

    def copy(self, rows: Iterable[Row], writer: RunWriter) -> None:
        rows = list(rows)
        for session in (session_dir(row.key) for row in rows):
            if self.folder and (self.folder / session).is_dir():
                try:
                    shutil.copytree(
                        self.folder / session, writer.path / session, dirs_exist_ok=True
                    )
                except OSError as error:
                    raise InfrastructureError(f"--baseline-from: cannot copy: {error}") from None
        writer.add_rows(rows)


def tasks_to_rerun(tasks: int) -> int:
    return min(_MOST_TASKS_RERUN, math.ceil(tasks / 5))


def borrow_baseline(path: Path, wanted: Manifest, earlier: StoredBaseline | None) -> BorrowedRows:
    """A few tasks are left to be run again, to check that the baseline has not drifted."""
    results, baseline = load(path), wanted.baseline
    if baseline not in results.variants:
        hint = suggestion(baseline, results.variants)
        raise InputError(f"--baseline-from: {path} has no variant {baseline!r}{hint}")
    run = results.sources[0].run
    changed = _changed_tasks(run, wanted) if run else {}
    # With no stored work, a table's row must not look as if it could be graded again.
    marks = {"copied_from": str(path)} | ({} if run else {"stop": None})
    rows = [
        row.model_copy(update=marks)
        for row in results.only([baseline]).rows
        if row.task in wanted.tasks
        and row.task not in changed
        and row.task_hash in (None, wanted.tasks[row.task].hash)
        and 1 <= row.trial <= wanted.trials
        and row.outcome != "excluded"
    ]
    if not rows:
        cause = f"; their {listed(sorted(set(changed.values())))} changed" if changed else ""
        raise InputError(f"--baseline-from: {path} has no graded session of these tasks{cause}")
    if any(row.simulated != wanted.variants[baseline].simulated for row in rows):
        raise InputError(f"--baseline-from: only one of {path} and this run has a simulated model")
    scores = defaultdict(list)
    for row in rows:
        scores[row.task].append(row.score or 0)
    again = sampled(scores, tasks_to_rerun(len(scores)), wanted.limits["seed"])
    rerun = earlier.rerun if earlier else {task: fmean(scores[task]) for task in sorted(again)}
    record = StoredBaseline(source=str(path), rerun=rerun, conditions_checked=bool(run))
    kept = [row for row in rows if row.task not in rerun]
    return BorrowedRows(kept, record, run.path if run else None)


def _changed_tasks(run: RunFolder, wanted: Manifest) -> dict[str, str]:
    """What differs, by task. Raises InputError for a difference that touches every session."""
    changed, refused = dict[str, str](), list[str]()
    for change in differences(run.manifest, wanted):
        if change.kind in ("task", "answer key", "recipe", "grader"):
            changed[change.subject] = change.kind
        elif change.subject == wanted.baseline or "limit" in change.kind:
            refused += [f"{change.subject} ({change.detail})"] * (change.subject != "seed")
    if refused:
        raise InputError(f"--baseline-from: {run.path} differs from this run in {listed(refused)}")
    return changed
