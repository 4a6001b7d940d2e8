"""Reads the report of the official SWE-bench harness."""

from pathlib import Path

from pydantic import BaseModel, PositiveInt

from fairtrial.errors import InputError
from fairtrial.records import Record
from fairtrial.runner.report.imported.results import Fields, Imported, excluded


class OfficialReport(BaseModel):
    total_instances: PositiveInt | None = None
    resolved_ids: list[str]
    unresolved_ids: list[str]
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    incomplete_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def read_report(path: Path, record: Record) -> Imported:
    verdicts, size = official_verdicts(record)
    key = {"variant": path.stem, "trial": 1}
    rows = [key | {"task": task} | verdict for task, verdict in verdicts.items()]
    return Imported(rows, benchmark_size=size)


def official_verdicts(record: Record) -> tuple[dict[str, Fields], int]:
    """Each task's verdict, and the size of the benchmark."""
    report = record.parse(OfficialReport)
    if both := set(report.resolved_ids) & set(report.unresolved_ids):
        raise InputError(f"{record.where}: {min(both)} is both resolved and unresolved")
    # `error_ids` mix broken images with patches that do not apply, so they count against the
    # variant wherever a verdict depends on them. A task in two lists takes the later one's.
    kinds: list[tuple[list[str], Fields]] = [
        (report.incomplete_ids, excluded("harness", "it has no prediction")),
        (report.unresolved_ids, {"outcome": "fail"}),
        (report.error_ids, excluded("harness", "the harness gave no verdict", "patch")),
        (report.infra_failure_ids, excluded("harness", "the harness's fault")),
        (report.empty_patch_ids, {"outcome": "fail", "reason": "empty patch"}),
        (report.resolved_ids, {"outcome": "pass"}),
    ]
    verdicts = {
        task: fields | {"reason": report.failure_reasons.get(task, fields.get("reason"))}
        for tasks, fields in kinds
        for task in tasks
    }
    return verdicts, max(len(verdicts), report.total_instances or 0)
