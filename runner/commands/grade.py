"""The grading half of a run, for finished patches, with the official harness's report."""

import dataclasses
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.commands.predictions import load_predictions
from fairtrial.runner.commands.run import check_paid_models
from fairtrial.runner.commands.selection import all_problems, narrow
from fairtrial.runner.config.loading import load_recipes_for
from fairtrial.runner.config.options import Settings
from fairtrial.runner.driver.execution import Plan, default_folder
from fairtrial.runner.driver.resume import new_manifest
from fairtrial.runner.sandbox.choose import choose_sandbox
from fairtrial.runner.store.folder import RUNS_DIR, RunFolder, folder_name
from fairtrial.runner.store.manifest import PlannedVariant
from fairtrial.runner.store.rows import Row
from fairtrial.runner.worker.grader import EMPTY_PATCH
from fairtrial.runner.worker.jobs import Finished


def plan_grading(
    settings: Settings, predictions: str, *, screen: bool, say: Callable[[str], None]
) -> Plan:
    if not (settings.suite or settings.cases or settings.builtin):
        raise InputError("name the tasks that the predictions are for, with --suite")
    settings = dataclasses.replace(settings, trials=1)
    everything = all_problems(settings)
    chosen = narrow(everything, settings)
    place = {problem.task.id: index for index, problem in enumerate(chosen)}
    patches = load_predictions(predictions, {problem.task.id: problem for problem in everything})
    order = sorted((key for key in patches if key.task in place), key=lambda key: place[key.task])
    if not order:
        raise InputError(f"{predictions}: there is no prediction for the tasks chosen")

    hashes: dict[str, dict[str, str]] = defaultdict(dict)
    for key in order:
        hashes[key.variant][key.task] = hashlib.sha256(patches[key].patch).hexdigest()
    variants = {
        name: PlannedVariant(definition={"predictions": digest(own)})
        for name, own in hashes.items()
    }
    graded = {key.task for key in order}
    problems = {problem.task.id: problem for problem in chosen if problem.task.id in graded}
    sandbox, recipes = choose_sandbox(settings, harmless=False, say=say), load_recipes_for(settings)
    manifest = new_manifest(
        settings,
        list(problems.values()),
        variants,
        recipes,
        sandbox,
        baseline=settings.baseline if settings.baseline in variants else order[0].variant,
        benchmark_size=len(everything),
        only_sessions={name: tuple(own) for name, own in hashes.items()},
    )
    work = {key: Finished(patches[key]) for key in order}
    lineup = Lineup({})
    plan = Plan(settings, problems, lineup, recipes, sandbox, manifest, order, None, work, screen)
    check_paid_models(plan)
    return plan


def grading_folder(plan: Plan, run_id: str | None) -> Path:
    """An id resumes only for the same content, so a changed patch never gets an old verdict."""
    if plan.settings.out or not run_id:
        return plan.settings.out or default_folder()
    content = plan.manifest.model_dump(include={"tasks", "variants", "limits", "grader"})
    return RUNS_DIR / f"{folder_name(run_id)}-{digest([content, plan.screen])[:8]}"


def write_official_reports(plan: Plan, path: Path, run_id: str, folder: Path) -> list[Path]:
    """One file for each system, named and laid out as `swebench.harness.run_evaluation` does."""
    tasks = [problem.task.id for problem in narrow(all_problems(plan.settings), plan.settings)]
    rows, files = RunFolder(path).rows, []
    for variant, submitted in (plan.manifest.only_sessions or {}).items():
        own = [row for row in rows if row.variant == variant]
        files.append(folder / f"{variant}.{run_id}.json".replace("/", "__"))
        report = _official_report(tasks, submitted, own)
        write_atomically(files[-1], json.dumps(report, indent=4).encode() + b"\n")
    return files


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
