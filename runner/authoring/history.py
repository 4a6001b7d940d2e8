"""A repository's commits that change both code and tests, each split into its two patches."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import unified_diff
from pathlib import Path

from git import Commit, InvalidGitRepositoryError, NoSuchPathError, Repo

from fairtrial.errors import InputError
from fairtrial.records import Record
from fairtrial.suites.audit.hunks import is_prose
from fairtrial.suites.diffs import FileChange, file_changes
from fairtrial.suites.rust_source import tests_in, with_tests
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task
from fairtrial.suites.test_paths import in_tests

MAX_PATCH_BYTES = 2**20

_BEFORE_GIT = datetime(1980, 1, 1, tzinfo=UTC)
# Spelt out, because the user's git configuration can change each of them.
_DIFF_OPTIONS = ("-p", "--binary", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/")


@dataclass(frozen=True)
class Dropped:
    id: str
    reason: str
    # The output of the build or the tests that failed.
    log: Path | None = None

    @property
    def summary(self) -> str:
        where = f" (log: {self.log})" if self.log else ""
        return f"dropped {self.id}: {' '.join(self.reason.split())}{where}"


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


def candidates(repository: Repo, name: str, since: datetime | None) -> Iterator[Problem | Dropped]:
    """Newest first, with empty test lists. Merges are skipped, but not the commits in them."""
    since = since.replace(tzinfo=since.tzinfo or UTC) if since else _BEFORE_GIT
    walk = repository.iter_commits("HEAD", since=since.isoformat(), min_parents=1, max_parents=1)
    for commit in walk:
        # A rebase makes a commit look new, while a model may have seen it since it was written.
        if commit.authored_datetime >= since and (found := _candidate(repository, name, commit)):
            yield found


def _candidate(repository: Repo, name: str, commit: Commit) -> Problem | Dropped | None:
    task_id = f"{name.replace('/', '__')}-{commit.hexsha[:10]}"
    span = commit.parents[0].hexsha, commit.hexsha
    paths = repository.git.diff_tree("-r", "-z", "--name-only", *span).split("\0")[:-1]
    kinds = {_is_for_tests(path) for path in paths if not is_prose(path)}
    if False not in kinds or not (True in kinds or any(path.endswith(".rs") for path in paths)):
        return None
    diff: bytes = repository.git.diff_tree(
        *_DIFF_OPTIONS, *span, stdout_as_string=False, strip_newline_in_stdout=False
    )
    if len(diff) > MAX_PATCH_BYTES:
        return Dropped(task_id, f"too large: the change is over {MAX_PATCH_BYTES // 2**20} MiB")
    try:
        parts = [_split(change, commit) for change in file_changes(diff.decode())]
    except ValueError as error:
        return Dropped(task_id, f"unreadable: {error}")
    patch, test_patch = ("".join(side) for side in zip(*parts, strict=True))
    if not (patch and test_patch):
        return None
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
        key=AnswerKey(reference=Reference(patch=patch), test_patch=test_patch),
    )


def _is_for_tests(path: str) -> bool:
    return in_tests(path) or "testdata" in path.split("/")


def _split(change: FileChange, commit: Commit) -> tuple[str, str]:
    """The file's part of the patch and of the test patch. Rust keeps tests beside their code."""
    if _is_for_tests(change.path):
        return "", change.text
    if not change.path.endswith(".rs") or change.deleted:
        return change.text, ""
    new = _text_at(commit, change.path)
    old = _text_at(commit.parents[0], change.path) if change.old_path else None
    old_tests, new_tests = tests_in(old or ""), tests_in(new)
    if old_tests == new_tests:
        return change.text, ""
    code = _diff(change.path, old, with_tests(new, old_tests))
    # An agent need not give a new file the same name, so the tests inside one cannot be used.
    return code, "" if old is None else _diff(change.path, old, with_tests(old, new_tests))


def _text_at(commit: Commit, path: str) -> str:
    data: bytes = (commit.tree / path).data_stream.read()
    return data.decode()


def _diff(path: str, old: str | None, new: str) -> str:
    before, after = (io.StringIO(text, newline="\n").readlines() for text in (old or "", new))
    lines = unified_diff(before, after, "/dev/null" if old is None else f"a/{path}", f"b/{path}")
    ending = "\n\\ No newline at end of file\n"
    hunks = "".join(line if line.endswith("\n") else line + ending for line in lines)
    mode = "new file mode 100644\n" if old is None else ""
    return hunks and f"diff --git a/{path} b/{path}\n{mode}{hunks}"
