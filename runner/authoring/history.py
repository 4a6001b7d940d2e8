"""A repository's commits that change both code and tests, each split into its two patches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from git import Commit, InvalidGitRepositoryError, NoSuchPathError, Repo

from fairtrial.errors import InputError
from fairtrial.records import Record
from fairtrial.suites.audit.hunks import is_prose
from fairtrial.suites.diffs import file_changes
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task
from fairtrial.suites.test_paths import in_tests

MAX_PATCH_BYTES = 2**20

# Spelt out, because the user's git configuration can change each of them.
_DIFF_OPTIONS = ("-p", "--binary", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/")


@dataclass(frozen=True)
class Dropped:
    id: str
    reason: str


def open_repository(path: Path) -> Repo:
    try:
        repository = Repo(path, search_parent_directories=True)
    except (InvalidGitRepositoryError, NoSuchPathError):
        raise InputError(f"{path}: not a git repository") from None
    if not repository.head.is_valid():
        raise InputError(f"{path}: the repository has no commits")
    return repository


def repository_name(repository: Repo) -> str:
    """`owner/name` as on the host that it was cloned from, or else `local/` and its folder."""
    origin = repository.git.config("remote.origin.url", with_exceptions=False)
    if hosted := re.fullmatch(r"(?:\w+://|\w+@).*[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?", origin):
        return hosted[1]
    folder = Path(repository.working_dir).resolve().name.removesuffix(".git")
    return "local/" + re.sub(r"[^\w.-]", "-", folder)


def candidates(repository: Repo, name: str, since: datetime) -> Iterator[Problem | Dropped]:
    """Newest first, with empty test lists. Merges are skipped, but not the commits in them."""
    since = since.replace(tzinfo=since.tzinfo or UTC)
    walk = repository.iter_commits("HEAD", since=since.isoformat(), min_parents=1, max_parents=1)
    for commit in walk:
        # A rebase makes a commit look new, while a model may have seen it since it was written.
        if commit.authored_datetime >= since and (found := _candidate(repository, name, commit)):
            yield found


def _candidate(repository: Repo, name: str, commit: Commit) -> Problem | Dropped | None:
    task_id = f"{name.replace('/', '__')}-{commit.hexsha[:10]}"
    span = commit.parents[0].hexsha, commit.hexsha
    paths = repository.git.diff_tree("-r", "-z", "--name-only", *span).split("\0")[:-1]
    if {in_tests(path) for path in paths if not is_prose(path)} != {True, False}:
        return None
    diff: bytes = repository.git.diff_tree(
        *_DIFF_OPTIONS, *span, stdout_as_string=False, strip_newline_in_stdout=False
    )
    if len(diff) > MAX_PATCH_BYTES:
        return Dropped(task_id, f"too large: the change is over {MAX_PATCH_BYTES // 2**20} MiB")
    try:
        changes = file_changes(diff.decode())
    except ValueError as error:
        return Dropped(task_id, f"unreadable: {error}")
    if not (message := str(commit.message).strip()):
        return Dropped(task_id, "empty: the commit has no message")
    task = {
        "id": task_id,
        "statement": message,
        "repo": name,
        "base_commit": span[0],
        "created_at": commit.authored_datetime.astimezone(UTC),
    }
    return Problem(
        task=Record("--name", task).parse(Task),
        key=AnswerKey(
            reference=Reference(patch="".join(c.text for c in changes if not in_tests(c.path))),
            test_patch="".join(c.text for c in changes if in_tests(c.path)),
        ),
    )
