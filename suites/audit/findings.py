"""The audit of a whole suite."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING

from fairtrial.credentials import without_credentials
from fairtrial.errors import Outage
from fairtrial.hashing import digest
from fairtrial.suites.audit.hunks import reference_hunks
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.audit.tree import files_leak, tree_leak
from fairtrial.suites.audit.unfair import TreeSearch, demands, search_in
from fairtrial.suites.mirrors import Mirrors, MissingCommit, Unreachable
from fairtrial.suites.task import Problem

if TYPE_CHECKING:
    from git import Tree


@dataclass(frozen=True)
class AuditFinding:
    task: str
    problem: str
    # False where a check could not be made, which is no evidence against the task.
    is_leak: bool = True
    # The tests demand something that an agent cannot know. Such a finding is not a leak.
    is_unfair: bool = False

    @property
    def kind(self) -> str:
        return "unfair" if self.is_unfair else "leak" if self.is_leak else "unchecked"


def audit(
    problems: Sequence[Problem], mirrors: Mirrors | None = None, cutoff: date | None = None
) -> Iterator[AuditFinding]:
    """Every finding. Without `mirrors`, no repository is looked at."""
    first_with: dict[tuple[str, str], str] = {}
    for problem in problems:
        task = problem.task
        leaks = statement_leak(problem), files_leak(problem), _duplicate(problem, first_with)
        yield from (AuditFinding(task.id, leak) for leak in (*leaks, *problem.leaks) if leak)
        if not (mirrors and task.repo and task.base_commit):
            yield from _unfair(problem)
        if cutoff and task.created_at is None:
            yield AuditFinding(task.id, "no created_at to compare with the cutoff", is_leak=False)
        elif cutoff and task.created_at and (created := task.created_at.date()) < cutoff:
            yield AuditFinding(task.id, f"created on {created}, before the cutoff of {cutoff}")
    if mirrors:
        yield from _repository_findings(problems, mirrors)


def _unfair(problem: Problem, search: TreeSearch | None = None) -> Iterator[AuditFinding]:
    for demand in demands(problem, search):
        yield AuditFinding(problem.task.id, str(demand), is_leak=False, is_unfair=True)


def _duplicate(problem: Problem, first_with: dict[tuple[str, str], str]) -> str | None:
    task = problem.task
    firsts = {
        part: first_with.setdefault((part, digest([task.repo, task.files, content])), task.id)
        for part, content in _comparable_parts(problem)
    }
    for part, first in firsts.items():
        if first != task.id:
            return f"a duplicate of {first}, which has the same {part}"
    return None


def _comparable_parts(problem: Problem) -> Iterator[tuple[str, object]]:
    task = problem.task
    if words := task.statement.casefold().split():
        yield "statement", [task.seed, task.followups, task.environment_digest, words]
    changes = [
        (hunk.path, line[0], line[1:].split())
        for hunk in reference_hunks(problem)
        for line in hunk.lines
        if line[0] != " "
    ]
    if changes:
        yield "reference change", changes


def _repository_findings(problems: Sequence[Problem], mirrors: Mirrors) -> Iterator[AuditFinding]:
    from git import Repo

    with ExitStack() as stack:
        repository = cache(lambda path: stack.enter_context(Repo(path)))
        for problem in problems:
            task = problem.task
            if not task.repo or not task.base_commit:
                continue
            try:
                path = mirrors.holding(task.repo, task.base_commit)
            except MissingCommit:
                repo = without_credentials(task.repo)
                yield AuditFinding(task.id, f"{repo} lacks base_commit {task.base_commit}")
            except (Unreachable, Outage) as error:
                yield AuditFinding(task.id, str(error), is_leak=False)
                yield from _unfair(problem)
            else:
                tree = repository(path).commit(task.base_commit).tree
                if leak := tree_leak(problem, partial(_read, tree)):
                    yield AuditFinding(task.id, leak)
                yield from _unfair(problem, search_in(path, task.base_commit))


def _read(tree: "Tree", path: str) -> str | None:
    try:
        entry = tree / path
    except KeyError:
        return None
    return entry.data_stream.read().decode(errors="replace") if entry.type == "blob" else None
