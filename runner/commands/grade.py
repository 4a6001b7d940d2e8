"""The grading half of a run, for finished patches, with the official harness's report."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.commands.planning import new_manifest, new_plan
from fairtrial.runner.commands.predictions import GOLD, load_predictions
from fairtrial.runner.commands.report import concluded
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.driver.execution import Incomplete, carry_out, default_folder
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.report.results import Results, load
from fairtrial.runner.session import Work
from fairtrial.runner.store.folder import RUNS_DIR, RunFolder, folder_name
from fairtrial.runner.store.manifest import PlannedVariant
from fairtrial.runner.store.rows import Attempt, Row
from fairtrial.runner.verifiers.hidden_tests.verifier import EMPTY_PATCH


def grade(
    predictions: Path | str,
    config: ConfigFile = None,
    *,
    screen: bool = False,
    run_id: str | None = None,
    **options: Any,
) -> Results:
    """Grade a predictions file, or `"gold"`, against the suite that the options name.

    The official harness's report goes in the run's folder, and with `run_id` in this one too.
    """
    request = Request.resuming(config, **options)
    plan = _plan(request, str(predictions), screen)
    path = plan.run.out or (_folder_for(plan, run_id) if run_id else default_folder())

    def confirm(sessions: int) -> None:
        if plan.judge_calls:
            from fairtrial.runner.commands.plan import describe_calls

            request.watcher.confirm(
                describe_calls(plan.judge_calls, request), yes=plan.spending.yes
            )

    try:
        carry_out(plan, path, request.watcher, confirm)
    except Incomplete:
        _write_official_reports(request, plan, path, run_id)
        raise
    _write_official_reports(request, plan, path, run_id)
    return concluded(load(path), request.options.decisions)


def _plan(request: Request, predictions: str, screen: bool) -> Plan:
    tasks = request.options.tasks
    if not (tasks.suite or tasks.cases or tasks.builtin):
        raise InputError("name the tasks that the predictions are for, with --suite")
    place = {problem.task.id: index for index, problem in enumerate(request.problems)}
    patches = load_predictions(predictions, {problem.task.id: problem for problem in request.suite})
    order = sorted((key for key in patches if key.task in place), key=lambda key: place[key.task])
    if not order:
        raise InputError(f"{predictions}: there is no prediction for the tasks chosen")

    hashes: dict[str, dict[str, str]] = defaultdict(dict)
    for key in order:
        hashes[key.variant][key.task] = hashlib.sha256(patches[key].patch).hexdigest()
    variants = {
        name: PlannedVariant(
            definition={"predictions": digest(own)}, code="", has_reference=name == GOLD
        )
        for name, own in hashes.items()
    }
    graded = {key.task for key in order}
    problems = [problem for problem in request.problems if problem.task.id in graded]
    manifest = new_manifest(
        request,
        problems,
        variants,
        request.choose_backend(),
        trials=1,
        benchmark_size=len(request.suite),
        only_sessions={name: tuple(own) for name, own in hashes.items()},
    )
    work = {
        key: Work(Attempt(**key._asdict()), patches[key], had_reference=key.variant == GOLD)
        for key in order
    }
    return new_plan(request, problems, order, manifest, Lineup({}), screen, predictions=work)


def _folder_for(plan: Plan, run_id: str) -> Path:
    """An id resumes only for the same content, so a changed patch never gets an old verdict."""
    content = plan.manifest.model_dump(include={"tasks", "variants", "limits"})
    return RUNS_DIR / f"{folder_name(run_id)}-{digest([content, plan.assignment.screen])[:8]}"


def _write_official_reports(request: Request, plan: Plan, path: Path, run_id: str | None) -> None:
    """One file for each system, named and laid out as `swebench.harness.run_evaluation` does."""
    tasks, rows = [problem.task.id for problem in request.problems], RunFolder(path).rows
    for variant, submitted in (plan.manifest.only_sessions or {}).items():
        report = _official_report(tasks, submitted, [row for row in rows if row.variant == variant])
        name = f"{variant}.{run_id or path.resolve().name}.json".replace("/", "__")
        for file in (path / name, *[Path(name)] * bool(run_id)):
            write_atomically(file, json.dumps(report, indent=4).encode() + b"\n")
        request.watcher.show(f"Official report: {file}")


def _official_report(
    tasks: Sequence[str], submitted: Sequence[str], rows: Sequence[Row]
) -> dict[str, object]:
    empty = {row.task for row in rows if (row.reason or "").startswith(EMPTY_PATCH)}
    resolved, failed, excluded = (
        {row.task for row in rows if row.outcome == outcome} - empty
        for outcome in ("pass", "fail", "excluded")
    )
    groups = {
        "submitted": set(submitted),
        "completed": resolved | failed,
        "resolved": resolved,
        "unresolved": failed,
        "infra_failure": excluded,
        "ambiguous_failure": set(),
        "empty_patch": empty,
        "error": set(submitted) - resolved - failed - empty,
    }
    return {
        "total_instances": len(tasks),
        **{f"{name}_instances": len(ids) for name, ids in groups.items()},
        **{f"{name}_ids": sorted(ids) for name, ids in groups.items()},
        "incomplete_ids": sorted(set(tasks) - set(submitted)),
        "failure_reasons": {row.task: row.reason for row in rows if row.task in excluded},
        "schema_version": 2,
    }
