"""Makes SWE-bench-format instances from a repository's history, by running its tests."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError, TaskError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.readers import json_records
from fairtrial.runner.authoring.fair_statements import require_substance, with_interface
from fairtrial.runner.authoring.history import Dropped, candidates, open_repository, repository_name
from fairtrial.runner.authoring.other_tests import with_other_tests
from fairtrial.runner.authoring.saved_recipe import with_recipe
from fairtrial.runner.authoring.storage import append_line
from fairtrial.runner.authoring.test_lists import with_test_lists
from fairtrial.runner.authoring.tried_commits import TriedCommits
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.verifiers.judges import INSTRUCTION_CHARACTERS
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.audit.unfair import search_in
from fairtrial.suites.mirrors import git_in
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

    @property
    def summary(self) -> str:
        key = self.problem.key
        lists = f"{len(key.fail_to_pass)} FAIL_TO_PASS, {len(key.pass_to_pass)} PASS_TO_PASS"
        return f"kept {self.problem.task.id}: {lists}"


def mine(
    source: Path,
    since: datetime | None,
    out: Path,
    name: str | None = None,
    limit: int | None = None,
    model: str | None = None,
    **options: Any,
) -> Iterator[Mined | Dropped]:
    """Appends to `out` as it goes, passing over what it has tried, until it has `limit` rows."""
    if out.suffix != ".jsonl":
        raise InputError(f"--out: {out} must end in .jsonl, by which loaders know its form")
    # The configuration's model is there for `run`, and would be paid for unasked.
    request = with_recipe(source, Request.of(model=model, **options))
    yield from mine_for(request, source, out, since=since, name=name, limit=limit, model=model)


def mine_for(
    request: Request,
    source: Path,
    out: Path,
    *,
    since: datetime | None = None,
    name: str | None = None,
    limit: int | None = None,
    model: str | None = None,
    newest: int | None = None,
) -> Iterator[Mined | Dropped]:
    """`newest` bounds the commits that are considered, counting those that were tried before."""
    have = [r.fields.get("instance_id") for r in json_records(out)] if out.exists() else []
    if limit and len(have) >= limit:
        return
    tried = TriedCommits(out, conditions=digest([request.recipes.fingerprint, model]))
    skipped = {*have, *tried.settled(retry=request.options.run.retry_excluded)}
    with open_repository(source) as repository:
        found = islice(candidates(repository, name or repository_name(repository), since), newest)
        todo: Iterable[Problem | Dropped] = (each for each in found if _id(each) not in skipped)
        writer = None
        if model:
            todo = list(todo)
            writer = _writer(request, model, [each for each in todo if isinstance(each, Problem)])
        setup = replace(request.preparer_setup(), repo_url=str(repository.git_dir))
        with closing(Preparer(setup)) as preparer:
            attempt = partial(_tried, request=request, preparer=preparer, writer=writer)
            for result in in_order(attempt, todo, request.options.run.jobs or usable_cpus()):
                if isinstance(result, Mined):
                    append_line(out, json.dumps(result.row))
                    have.append(result.problem.task.id)
                    tried.add(result.problem.task.id)
                else:
                    tried.add(result.id, result.reason)
                yield result
                if len(have) == limit:
                    break


def _id(candidate: Problem | Dropped) -> str:
    return candidate.id if isinstance(candidate, Dropped) else candidate.task.id


def _writer(request: Request, model: str, problems: list[Problem]) -> Writer | None:
    if not problems:
        return None
    longest = INSTRUCTION_CHARACTERS + max(len(_commit_text(each)) for each in problems)
    return partial(confirmed_calls(request, model, len(problems), longest).complete, model)


def _tried(
    problem: Problem | Dropped, request: Request, preparer: Preparer, writer: Writer | None
) -> Mined | Dropped:
    if isinstance(problem, Dropped):
        return problem
    request.watcher.say(f"trying {problem.task.id}: {problem.task.statement.splitlines()[0][:70]}")
    try:
        if not writer:
            _check_statement(problem)
        problem = with_test_lists(problem, preparer.replay)
        if writer:
            problem = _with_symptom(problem, writer)
            _check_statement(problem)
        problem = _fair_and_strong(problem, preparer)
    except TaskError as error:
        log = None
        if error.log:
            log = request.options.sandbox.cache / "mining" / f"{problem.task.id}.log"
            write_atomically(log, error.log)
        return Dropped(problem.task.id, f"{error.stage}: {error.reason}", log)
    return Mined(problem)


def _check_statement(problem: Problem) -> None:
    if leak := statement_leak(problem):
        raise TaskError("leaking", leak)
    require_substance(problem)


def _fair_and_strong(problem: Problem, preparer: Preparer) -> Problem:
    base = str(problem.task.base_commit)
    mirror = preparer.mirrors.holding(str(problem.task.repo), base)
    problem = with_interface(problem, search_in(mirror, base))
    tree = git_in(mirror).ls_tree("-r", "-z", "--name-only", base).split("\0")[:-1]
    return with_other_tests(problem, tree, preparer.replay)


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
