"""The audit of a whole suite."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.suites.audit.hunks import reference_hunks
from fairtrial.suites.audit.statement import statement_leak
from fairtrial.suites.audit.tree import files_leak, tree_leak
from fairtrial.suites.tasks import Problem, digest

if TYPE_CHECKING:
    from git import Tree

    from fairtrial.suites.mirrors import Mirrors


@dataclass(frozen=True)
class Finding:
    task: str
    problem: str
    # False where a check could not be made, which accuses the task of nothing.
    is_leak: bool = True


def audit(
    problems: Sequence[Problem], mirrors: "Mirrors | None" = None, cutoff: date | None = None
) -> Iterator[Finding]:
    """Every finding. Without `mirrors`, no repository is looked at."""
    first_with: dict[tuple[str, str], str] = {}
    for problem in problems:
        task = problem.task
        leaks = statement_leak(problem), files_leak(problem), _duplicate(problem, first_with)
        yield from (Finding(task.id, leak) for leak in leaks if leak)
        if cutoff and task.created_at is None:
            yield Finding(task.id, "no created_at to compare with the cutoff", is_leak=False)
        elif cutoff and task.created_at and (created := task.created_at.date()) < cutoff:
            yield Finding(task.id, f"created on {created}, before the cutoff of {cutoff}")
    if mirrors:
        yield from _repository_findings(problems, mirrors)


def _duplicate(problem: Problem, first_with: dict[tuple[str, str], str]) -> str | None:
    task = problem.task
    words = task.statement.casefold().split()
    keys = {"statement": [task.repo, task.files, task.seed, task.followups, words]} if words else {}
    changes = [
        (hunk.path, line[0], line[1:].split())
        for hunk in reference_hunks(problem)
        for line in hunk.lines
        if line[0] != " "
    ]
    fingerprints = {part: digest(value) for part, value in keys.items()}
    if changes:
        fingerprints["reference change"] = digest([task.repo, task.files, changes])
    firsts = {
        part: first_with.setdefault((part, key), task.id) for part, key in fingerprints.items()
    }
    for part, first in firsts.items():
        if first != task.id:
            return f"a duplicate of {first}, which has the same {part}"
    return None


def _repository_findings(problems: Sequence[Problem], mirrors: "Mirrors") -> Iterator[Finding]:
    from git import Repo

    from fairtrial.suites.mirrors import MissingCommit, Unreachable

    repositories: dict[Path, Repo] = {}
    unreachable: dict[str, str] = {}
    try:
        for problem in problems:
            task = problem.task
            if not task.repo or not task.base_commit:
                continue
            try:
                if task.repo not in unreachable:
                    path = mirrors.holding(task.repo, task.base_commit)
            except MissingCommit:
                yield Finding(task.id, f"{task.repo} lacks base_commit {task.base_commit}")
                continue
            except Unreachable as error:
                unreachable[task.repo] = str(error)
            if task.repo in unreachable:
                yield Finding(task.id, unreachable[task.repo], is_leak=False)
                continue
            if path not in repositories:
                repositories[path] = Repo(path)
            tree = repositories[path].commit(task.base_commit).tree
            if leak := tree_leak(problem, partial(_read, tree)):
                yield Finding(task.id, leak)
    finally:
        for repository in repositories.values():
            repository.close()


def _read(tree: "Tree", path: str) -> str | None:
    try:
        entry = tree / path
    except KeyError:
        return None
    return entry.data_stream.read().decode(errors="replace") if entry.type == "blob" else None
