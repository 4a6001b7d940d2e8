"""Makes SWE-bench-format instances from a repository's history, by running its tests."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError, TaskError
from fairtrial.readers import json_records
from fairtrial.runner.authoring.history import Dropped, candidates, open_repository, repository_name
from fairtrial.runner.authoring.storage import append_line
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.verifiers.hidden_tests.results import PASSED
from fairtrial.runner.verifiers.judges import INSTRUCTION_CHARACTERS
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import in_order, usable_cpus

MAX_PROMPT_PATCH = 20_000
# Gives a model's reply to a system prompt and a message.
Writer = Callable[[str, str], str]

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
    name: str | None = None,
    limit: int | None = None,
    model: str | None = None,
    **options: Any,
) -> Iterator[Mined | Dropped]:
    """Appends to `out` as it goes, passing over what is there, until it has `limit` rows."""
    # The configuration's model is there for `run`, and would be paid for unasked.
    request = Request.of(model=model, **options)
    if not (request.options.environment.test_cmd or request.options.environment.recipes):
        raise InputError("mine needs --test-cmd, such as 'pytest {tests}', or --recipes")
    if out.suffix != ".jsonl":
        raise InputError(f"--out: {out} must end in .jsonl, by which loaders know its form")
    have = {r.fields.get("instance_id") for r in json_records(out)} if out.exists() else set()
    with open_repository(source) as repository:
        found = candidates(repository, name or repository_name(repository), since)
        todo = [c for c in found if (c.id if isinstance(c, Dropped) else c.task.id) not in have]
        setup = replace(request.preparer_setup(), repo_url=str(repository.git_dir))

    room = (limit or len(todo) + len(have)) - len(have)
    if room <= 0:
        return
    writer = None
    if model and (sizes := [len(_commit_text(c)) for c in todo if isinstance(c, Problem)]):
        longest = INSTRUCTION_CHARACTERS + max(sizes)
        writer = partial(confirmed_calls(request, model, len(sizes), longest).complete, model)
    with closing(Preparer(setup)) as preparer:
        jobs = request.options.run.jobs or usable_cpus()
        for result in in_order(lambda each: _tried(each, preparer, writer), todo, jobs):
            if isinstance(result, Mined):
                append_line(out, json.dumps(result.row))
                room -= 1
            yield result
            if not room:
                break


def _tried(
    problem: Problem | Dropped, preparer: Preparer, writer: Writer | None
) -> Mined | Dropped:
    if isinstance(problem, Dropped):
        return problem
    try:
        if not writer:
            _require_no_leak(problem)
        problem = _with_test_lists(problem, preparer)
        if writer:
            problem = _with_symptom(problem, writer)
            _require_no_leak(problem)
    except TaskError as error:
        return Dropped(problem.task.id, f"{error.stage}: {error.reason}")
    return Mined(problem)


def _require_no_leak(problem: Problem) -> None:
    if leak := statement_leak(problem):
        raise TaskError("leaking", leak)


def _with_test_lists(problem: Problem, preparer: Preparer) -> Problem:
    def passing(reference: Reference) -> set[str]:
        verdict = preparer.replay(problem, reference)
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


def _with_symptom(problem: Problem, writer: Writer) -> Problem:
    commit = _commit_text(problem)
    statement = writer(_PROMPT.read_text(), commit).strip()
    if not statement:
        raise TaskError("empty", "the model wrote no statement")
    return Problem(task=problem.task.model_copy(update={"statement": statement}), key=problem.key)
