"""Each repository, fetched once into the cache with git's own credentials."""

import os
import re
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from fairtrial.credentials import without_credentials
from fairtrial.errors import InputError, Outage, TaskError
from fairtrial.hashing import digest

if TYPE_CHECKING:
    from git import Git

STALL_SECONDS = 300
DEFAULT_URL = "https://github.com/{owner}/{name}.git"
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# Set by git around its hooks, and would send every command to the user's own repository.
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_HOST_DOWN = re.compile(
    r"(?i)could not resolve|failed to connect|connection (refused|reset|timed out)|too slow"
    r"|returned error: (429|5\d\d)|early EOF"
)


class Unreachable(TaskError):
    pass


class MissingCommit(TaskError):
    pass


class Mirrors:
    def __init__(self, cache: Path, url_template: str | None = None) -> None:
        self._folder, self._template = cache / "mirrors", url_template
        self._refreshed: set[str] = set()
        self._failures: dict[str, str] = {}
        if unknown := set(re.findall(r"\{(\w*)\}", url_template or "")) - {"owner", "name", "repo"}:
            raise InputError(f"--repo-url: {{{unknown.pop()}}} is not {{owner}} or {{name}}")

    @property
    def redirected(self) -> bool:
        return self._template is not None

    def resolve(self, repo: str, revision: str) -> str:
        return str(git_in(self.holding(repo, revision)).rev_parse(f"{revision}^{{commit}}"))

    def committed_at(self, repo: str, commit: str) -> datetime:
        seconds = git_in(self.holding(repo, commit)).log("-1", "--format=%ct", commit)
        return datetime.fromtimestamp(int(seconds), UTC)

    def url(self, repo: str) -> str:
        if self._template is None and re.match(r"[/~.]|\w+://|\S+@\S+:", repo):
            url = repo
        else:
            owner, _, name = repo.rpartition("/")
            url = self._template or DEFAULT_URL
            for placeholder, value in ("{owner}", owner), ("{name}", name), ("{repo}", repo):
                url = url.replace(placeholder, value)
        return url if ":" in url else str(Path(url).expanduser().absolute())

    def at_hand(self, repo: str, commit: str) -> Path | None:
        """The mirror's git folder, if it has the commit already. Nothing is fetched."""
        mirror = self._mirror_of(repo)
        return mirror if mirror.exists() and _has(mirror, commit) else None

    def _mirror_of(self, repo: str) -> Path:
        name = re.sub(r"[^\w.-]", "_", without_credentials(repo))[-60:]
        return self._folder / f"{name}-{digest(without_credentials(self.url(repo)))[:10]}.git"

    def holding(self, repo: str, commit: str) -> Path:
        """The mirror's git folder, brought up to date if it lacks the commit."""
        url, mirror = self.url(repo), self._mirror_of(repo)
        with FileLock(mirror.with_suffix(".lock")):
            if mirror.exists() and _has(mirror, commit):
                return mirror
            if url not in self._refreshed and url not in self._failures:
                self._refresh(url, mirror)
            if url in self._failures:
                raise Unreachable("mirror", self._failures[url])
            if not _has(mirror, commit):
                # A pull request's base may be on no branch, yet hosts serve it by its hash.
                wanted = f"{commit}:refs/bases/{commit}"
                git_in(mirror).fetch("--", url, wanted, with_exceptions=False)
            if not _has(mirror, commit):
                raise MissingCommit("mirror", f"{without_credentials(repo)} has no commit {commit}")
        return mirror

    def _refresh(self, url: str, mirror: Path) -> None:
        from git import GitCommandError

        try:
            if mirror.exists():
                git_in(mirror).fetch("--quiet", "--", url, *_BRANCHES_AND_TAGS)
            else:
                partial = mirror.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                git_in(self._folder).clone("--bare", "--quiet", "--", url, str(partial))
                # The address may hold a token.
                git_in(partial).config("--remove-section", "remote.origin", with_exceptions=False)
                partial.rename(mirror)
            self._refreshed.add(url)
        except GitCommandError as error:
            cause = " ".join(error.stderr.strip().removeprefix("stderr: ").strip("'").split())
            message = without_credentials(f"cannot reach {url}: {cause}")
            if _HOST_DOWN.search(cause):
                raise Outage(message) from None
            self._failures[url] = message


def git_in(folder: Path) -> "Git":
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    for name in REPOSITORY_VARIABLES:
        os.environ.pop(name, None)
    if not shutil.which("git"):
        raise InputError("git is not installed; install it with your package manager")
    from git import Git

    git = Git(folder)
    # By itself, git waits for ever on a server that has stalled.
    patience = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": str(STALL_SECONDS)}
    git.update_environment(GIT_TERMINAL_PROMPT="0", **patience)
    return git


def _has(mirror: Path, commit: str) -> bool:
    found = git_in(mirror).rev_parse(
        "-q", "--verify", f"{commit}^{{commit}}", with_exceptions=False
    )
    return bool(found)


def sparse_checkout(url: str, commit: str | None, paths: Sequence[str], cache: Path) -> Path:
    """Some folders of a repository, without its history. With no commit, its default branch's."""
    from git import GitCommandError

    cache.mkdir(parents=True, exist_ok=True)
    try:
        commit = commit or str(git_in(cache).ls_remote("--", url, "HEAD")).partition("\t")[0]
        folder = cache / "checkouts-of-tasks" / digest([without_credentials(url), commit, paths])
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
                git_in(cache).init("--quiet", str(partial))
                git = git_in(partial)
                git.remote("add", "--", "origin", url)
                git.sparse_checkout(
                    "set",
                    "--no-cone",
                    "--",
                    *(f"/{os.path.normpath(path)}/".replace("/./", "/*") for path in paths),
                )
                git.fetch("--quiet", "--depth=1", "--filter=blob:none", "--", "origin", commit)
                git.checkout("--quiet", "FETCH_HEAD")
                git.remote("set-url", "--", "origin", without_credentials(url))
                partial.rename(folder)
    except GitCommandError as error:
        cause = " ".join(error.stderr.split())
        raise InputError(without_credentials(f"cannot fetch tasks from {url}: {cause}")) from None
    return folder
