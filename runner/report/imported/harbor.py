"""Reads a Harbor job's folder, and accounts for the trials that it planned and lacks."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.readers import read_text
from fairtrial.runner.report.imported.harbor_names import definition_of, task_names, variant_names
from fairtrial.runner.report.imported.harbor_trial import (
    HarborAgent,
    HarborPlan,
    HarborTrial,
    trial_artifacts,
    trial_fields,
)
from fairtrial.runner.report.imported.results import (
    BrokenJson,
    Count,
    Fields,
    Foreign,
    Imported,
    Part,
    absent,
    excluded,
    parsed,
)
from fairtrial.runner.store.rows import Artifacts, SessionKey
from fairtrial.text import count

RESULT, CONFIG, LOCK = "result.json", "config.json", "lock.json"
_JOB_KEY = re.compile(rb'"(n_total_trials|job_name|n_concurrent_trials)"\s*:')
_TRIAL_KEY = re.compile(rb'"(trial_name|task_name)"\s*:')
_LIMIT = re.compile(r".*timeout_multiplier|override_(cpus|gpus|\w+_mb|timeout_sec)|max_timeout_sec")


class HarborStats(Foreign):
    n_retries: Count = 0


class HarborJob(Foreign):
    n_total_trials: Count = 0
    finished_at: str | None = None
    stats: HarborStats | None = None


class HarborLock(Foreign):
    trials: list[HarborPlan] = []


class HarborConfig(Foreign, extra="allow"):
    agents: list[dict[str, Any]] = []
    environment: dict[str, Any] = {}
    verifier: dict[str, Any] = {}


@dataclass(slots=True)
class _Entry:
    """A trial, finished or not."""

    definition: str
    dataset: str | None
    # How the job's plan refers to the task. Only a result has the name that the task gives itself.
    location: str
    fields: Fields
    folder: Path | None = None
    task: str | None = None
    started: float = math.inf
    agent: HarborAgent | None = None
    steps: tuple[str, ...] = ()


def is_job(folder: Path) -> bool:
    """True also of one trial's folder, and of trials that were copied without their job's files."""
    if _mentions(folder, _JOB_KEY) or _mentions(folder, _TRIAL_KEY):
        return True
    return any(not _mentions(p, _JOB_KEY) and _mentions(p, _TRIAL_KEY) for p in folder.iterdir())


def read_job(folder: Path) -> Imported:
    is_trial = not _mentions(folder, _JOB_KEY) and _mentions(folder, _TRIAL_KEY)
    job = None if is_trial else _optional(HarborJob, folder / RESULT)
    config = (None if is_trial else _optional(HarborConfig, folder / CONFIG)) or HarborConfig()
    is_finished = job is None or job.finished_at is not None
    places = (
        [folder] if is_trial else [folder / n for n in sorted(p.name for p in folder.iterdir())]
    )
    entries = [entry for place in places if (entry := _read_trial(place, is_finished))]
    if not any(entry.task for entry in entries):
        raise InputError(f"{folder}: this Harbor job has no finished trial")
    if not is_trial and (job is None or job.n_total_trials > len(entries)):
        entries += _never_started(folder, entries, is_finished)
    entries.sort(key=lambda entry: entry.started)

    # The first agent of the job's configuration is the baseline.
    order = {definition_of(agent): place for place, agent in enumerate(config.agents)}
    reported = {entry.definition: entry.agent for entry in entries if entry.agent}
    definitions = sorted({e.definition for e in entries}, key=lambda d: (order.get(d, math.inf), d))
    variants = variant_names({definition: reported.get(definition) for definition in definitions})
    sessions = _numbered(entries, variants)

    def artifacts(key: SessionKey) -> Artifacts:
        entry = sessions[key]
        return trial_artifacts(entry.folder, list(entry.steps)) if entry.folder else Artifacts()

    unplaced = max(0, job.n_total_trials - len(entries)) if job else 0
    return Imported(
        [entry.fields for entry in sessions.values()],
        artifacts,
        unplaced=_shared_out(unplaced, Counter(key.variant for key in sessions)),
        definitions={name: digest(definition) for definition, name in variants.items()},
        conditions=_limits(config),
        notes=_notes(job, entries, variants),
    )


def _mentions(folder: Path, key: re.Pattern[bytes]) -> bool:
    for path in filter(Path.is_file, (folder / RESULT, folder / CONFIG)):
        with path.open("rb") as file:
            if key.search(file.read(2**16)):
                return True
    return False


def _optional(model: type[Part], path: Path) -> Part | None:
    return parsed(model, read_text(path), path) if path.is_file() else None


def _read_trial(folder: Path, is_finished: bool) -> _Entry | None:
    try:
        trial = _optional(HarborTrial, folder / RESULT)
    except BrokenJson as error:
        if not (plan := _optional(HarborPlan, folder / CONFIG)):
            raise
        return _entry(
            plan, excluded("missing", str(error).removeprefix(f"{folder.parent}/")), folder
        )
    if trial is None:
        plan = _optional(HarborPlan, folder / CONFIG)
        is_planned = plan and (plan.task.path or plan.task.name)
        return _entry(plan, absent(is_finished), folder) if plan and is_planned else None
    info = trial.agent_info
    if not trial.config.agent:
        trial.config.agent = {
            "name": info.name,
            "model_name": info.model_info and info.model_info.name,
        }
    entry = _entry(trial.config, trial_fields(trial), folder)
    entry.task, entry.agent, entry.dataset = trial.task_name, info, entry.dataset or trial.source
    entry.started = trial.started_at.timestamp() if trial.started_at else math.inf
    entry.steps = tuple(step.step_name for step in trial.step_results or ())
    return entry


def _entry(plan: HarborPlan, fields: Fields, folder: Path | None = None) -> _Entry:
    location = plan.task.path or plan.task.name or ""
    return _Entry(definition_of(plan.agent), plan.task.source, location, fields, folder)


def _never_started(folder: Path, entries: list[_Entry], is_finished: bool) -> list[_Entry]:
    lock = _optional(HarborLock, folder / LOCK) or HarborLock()
    present = Counter((entry.definition, entry.location) for entry in entries)
    lacking = []
    for plan in lock.trials:
        entry = _entry(plan, absent(is_finished))
        present[entry.definition, entry.location] -= 1
        if present[entry.definition, entry.location] < 0:
            lacking.append(entry)
    return lacking


def _numbered(entries: list[_Entry], variants: dict[str, str]) -> dict[SessionKey, _Entry]:
    """Harbor does not number a task's trials, so they are numbered in the order given."""
    known = {entry.location: entry.task for entry in entries if entry.task}
    tasks = [
        # A Windows path takes either kind of slash.
        (e.dataset, e.task or known.get(e.location) or PureWindowsPath(e.location).name)
        for e in entries
    ]
    names, trials, sessions = task_names(tasks), Counter[tuple[str, str]](), {}
    for entry, task in zip(entries, tasks, strict=True):
        cell = names[task], variants[entry.definition]
        trials[cell] += 1
        key = SessionKey(*cell, trials[cell])
        entry.fields |= key._asdict()
        sessions[key] = entry
    return sessions


def _shared_out(missing: int, present: Counter[str]) -> dict[str, int]:
    """A job plans the same number of trials for each of its agents."""
    each, shares = math.ceil((missing + present.total()) / len(present)), {}
    for variant, own in sorted(present.items(), key=lambda item: item[1]):
        shares[variant] = min(missing, max(0, each - own))
        missing -= shares[variant]
    return shares


def _limits(config: HarborConfig) -> dict[str, Any]:
    settings = (config.model_extra or {}) | config.environment | config.verifier
    given = {key: value for key, value in settings.items() if value and _LIMIT.fullmatch(key)}
    return {"timeout_multiplier": 1.0} | given


def _notes(job: HarborJob | None, entries: list[_Entry], variants: dict[str, str]) -> list[str]:
    notes = []
    if job and job.finished_at is None:
        notes.append("has not finished, and quick trials finish first")
    if job and job.stats and (retries := job.stats.n_retries):
        notes.append(f"replaced {count(retries, 'attempt')} by retrying; their cost is left out")
    versions = {(e.definition, e.agent.version) for e in entries if e.agent and e.agent.version}
    uses = Counter(definition for definition, version in versions if version != "unknown")
    notes += [f"ran {uses[d]} versions of {name}" for d, name in variants.items() if uses[d] > 1]
    return notes
