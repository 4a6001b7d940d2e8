"""Makes SWE-bench-format instances from a repository's history, by running each commit's tests."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from fairtrial.errors import InputError, TaskError
from fairtrial.readers import json_records
from fairtrial.runner.authoring.spending import (
    INSTRUCTION_CHARACTERS,
    Confirm,
    describe_calls,
    standalone_budget,
)
from fairtrial.runner.authoring.suite.history import (
    Dropped,
    candidates,
    open_repository,
    repository_name,
)
from fairtrial.runner.authoring.suite.storage import append_line
from fairtrial.runner.config.options import Settings
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.verifiers.hidden_tests.results import PASSED
from fairtrial.runner.verifiers.judges import complete
from fairtrial.runner.worker.bench import Bench
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import in_order, usable_cpus

MAX_PROMPT_PATCH = 20_000

_PROMPT = Path(__file__).with_name("prompts") / "symptom.md"


@dataclass(frozen=True)
class Mined:
    problem: Problem

    @property
    def row(self) -> dict[str, str | None]:
        task, key = self.problem.task, self.problem.key
        return {
            "repo": task.repo,
            "instance_id": task.id,
            "base_commit": task.base_commit,
            "patch": key.reference.patch if key.reference else "",
            "test_patch": key.test_patch,
            "problem_statement": task.statement,
            "hints_text": "",
            "created_at": f"{task.created_at:%Y-%m-%dT%H:%M:%SZ}",
            "version": "",
            "FAIL_TO_PASS": json.dumps(key.fail_to_pass),
            "PASS_TO_PASS": json.dumps(key.pass_to_pass),
            "environment_setup_commit": task.base_commit,
        }


def mine(
    source: Path,
    since: datetime,
    out: Path,
    settings: Settings,
    confirm: Confirm,
    name: str | None = None,
    limit: int | None = None,
) -> Iterator[Mined | Dropped]:
    """Appends to `out` as it goes, passing over what is there, until it has `limit` rows."""
    if not (settings.test_cmd or settings.recipes):
        raise InputError("mine needs --test-cmd, such as 'pytest {tests}', or --recipes")
    if out.suffix != ".jsonl":
        raise InputError(f"--out: {out} must end in .jsonl, by which loaders know its form")
    budget = standalone_budget(settings.model, settings)
    have = {r.fields.get("instance_id") for r in json_records(out)} if out.exists() else set()
    with open_repository(source) as repository:
        found = candidates(repository, name or repository_name(repository), since)
        todo = [c for c in found if (c.id if isinstance(c, Dropped) else c.task.id) not in have]
        settings = replace(settings, repo_url=str(repository.git_dir))

    room = (limit or len(todo) + len(have)) - len(have)
    if room <= 0:
        return
    if settings.model and (sizes := [len(_commit_text(c)) for c in todo if isinstance(c, Problem)]):
        longest = INSTRUCTION_CHARACTERS + max(sizes)
        confirm(describe_calls(len(sizes), settings.model, longest, settings))
    with Bench(settings) as bench:
        jobs = settings.jobs or usable_cpus()
        for result in in_order(lambda each: _tried(each, bench, settings, budget), todo, jobs):
            if isinstance(result, Mined):
                append_line(out, json.dumps(result.row))
                room -= 1
            yield result
            if not room:
                break


def _tried(
    problem: Problem | Dropped, bench: Bench, settings: Settings, budget: Budget
) -> Mined | Dropped:
    if isinstance(problem, Dropped):
        return problem
    try:
        if not settings.model:
            _require_no_leak(problem)
        problem = _with_test_lists(problem, bench)
        if settings.model:
            problem = _with_symptom(problem, settings.model, settings, budget)
            _require_no_leak(problem)
    except TaskError as error:
        return Dropped(problem.task.id, f"{error.stage}: {error.reason}")
    return Mined(problem)


def _require_no_leak(problem: Problem) -> None:
    if leak := statement_leak(problem):
        raise TaskError("leaking", leak)


def _with_test_lists(problem: Problem, bench: Bench) -> Problem:
    def passing(reference: Reference) -> set[str]:
        verdict = bench.replay(problem, reference)
        passed = {test for test, status in verdict.results.items() if status == PASSED}
        if reference.patch and not verdict.results:
            raise TaskError("empty", f"no test ran with the commit's change: {verdict.reason}")
        return passed

    fix = problem.key.reference or Reference()
    after, before = passing(fix), passing(Reference())
    if not after - before:
        raise TaskError("empty", "no test fails before the change and passes after it")
    if unstable := (after ^ passing(fix)) or (before ^ passing(Reference())):
        raise TaskError("flaky", f"{min(unstable)} passes on one run and not on the next")
    lists = {"fail_to_pass": after - before, "pass_to_pass": after & before}
    key = problem.key.model_copy(update={name: tuple(sorted(ids)) for name, ids in lists.items()})
    return Problem(task=problem.task, key=key)


def _commit_text(problem: Problem) -> str:
    commit = {
        "message": problem.task.statement,
        "code": (problem.key.reference or Reference()).patch[:MAX_PROMPT_PATCH],
        "tests": problem.key.test_patch[:MAX_PROMPT_PATCH],
    }
    return json.dumps(commit)


def _with_symptom(problem: Problem, model: str, settings: Settings, budget: Budget) -> Problem:
    commit = _commit_text(problem)
    statement = complete(model, _PROMPT.read_text(), commit, settings, budget).strip()
    if not statement:
        raise TaskError("empty", f"{model} wrote no statement")
    return Problem(task=problem.task.model_copy(update={"statement": statement}), key=problem.key)
