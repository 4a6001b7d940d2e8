"""A task, and apart from it, the answer key that its agent never gets."""

from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from fairtrial.hashing import digest
from fairtrial.records import Frozen
from fairtrial.suites.harness import Harness

MAX_NAME_LENGTH = 200
# The exit status by which our own runners of checks, in in_sandbox/, say that one broke.
CHECK_RAISED = 70
_MAX_FILE_NAME_BYTES = 255


def _inside_workspace(path: str) -> str:
    parsed = PurePosixPath(path.replace("\\", "/"))
    if parsed.is_absolute() or not parsed.parts or ".." in parsed.parts or "\0" in path:
        raise ValueError(f"{path!r} is not a path inside the workspace")
    if ".git" in map(str.lower, parsed.parts):
        raise ValueError(f"{path!r} is inside .git")
    if any(len(part.encode()) > _MAX_FILE_NAME_BYTES for part in parsed.parts):
        raise ValueError(f"a file's or folder's name has at most {_MAX_FILE_NAME_BYTES} bytes")
    return str(parsed)


def _plain_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters")
    if "/" in name or "\\" in name or name in (".", ".."):
        raise ValueError(f"{name!r} is a path, not a name")
    return name


WorkspacePath = Annotated[str, AfterValidator(_inside_workspace)]
TaskName = Annotated[str, AfterValidator(_plain_name)]


class TaskLimits(Frozen):
    """Limits that a task sets for itself, in seconds and bytes. They replace the run's."""

    timeout: float | None = Field(None, gt=0)
    test_timeout: float | None = Field(None, gt=0)
    memory: int | None = Field(None, gt=0)
    cpus: float | None = Field(None, gt=0)


class Task(Frozen):
    """What an agent gets. The workspace is `repo` at `base_commit`, or else `files`."""

    id: TaskName
    statement: str
    repo: str | None = None
    base_commit: str | None = None
    version: str | None = None
    created_at: datetime | None = None
    files: dict[WorkspacePath, str] = {}
    verify: str | None = None
    image: str | None = None
    # Runs once, with a network, while the image is built.
    setup: str | None = None
    # Runs in every sandbox, without a network, before the starting snapshot is taken.
    seed: str | None = None
    # Further user messages, each sent once the agent has finished with the one before.
    followups: tuple[str, ...] = ()
    limits: TaskLimits = TaskLimits()
    # What its agent may reach: `open`, `packages` or hosts.
    network: tuple[str, ...] = ()
    # Stands for an environment that the verifier builds, such as from a Dockerfile.
    environment_digest: str | None = None
    # A folder of skills in the sandbox, and MCP servers as the entries of an `mcpServers` file.
    skills_dir: str | None = None
    mcp_servers: dict[str, dict[str, Any]] = {}
    # The task says which user its agent runs as, so the agent may not choose another.
    sets_user: bool = False
    # False for an authored case. It follows from the suite's format, so it is not hashed.
    is_coding: bool = Field(True, exclude=True)
    # The image that its benchmark's naming gives it. A run records which image it used.
    published_image: str | None = Field(None, exclude=True)

    @property
    def project(self) -> str:
        """The last part of its repository's name, or nothing if it has no repository."""
        return (self.repo or "").rstrip("/").removesuffix(".git").rpartition("/")[2]


class Reference(Frozen):
    """The reference solution: a patch, or whole files (None deletes one), and a closing message."""

    patch: str = ""
    files: dict[WorkspacePath, str | None] = {}
    command: str | None = None
    output: str = ""


class AnswerKey(Frozen):
    """What an agent never gets. Either `check` or the two test lists decide a session."""

    # The registered verifier that grades the task, and anything that only it reads.
    verifier: str = "hidden-tests"
    verifier_options: dict[str, Any] = {}

    reference: Reference | None = None
    test_patch: str = ""
    hidden_files: dict[WorkspacePath, str] = {}
    protect: tuple[WorkspacePath, ...] | None = None
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()

    # Exit 0 passes. It runs in the workspace of the grading sandbox, and the folder
    # $FAIRTRIAL_KEY holds `grader_files`, the agent's closing message as `output`, and what
    # `observe` printed in the agent's sandbox as `start` and `end`.
    check: str | None = None
    grader_files: dict[WorkspacePath, str] = {}
    observe: str | None = None
    # The exit status by which `check` says that it broke, as opposed to the work being wrong.
    check_error_status: int | None = None
    # True where leaving everything alone is the right answer, so the screen allows it.
    noop_passes: bool = False
    # A session fails if any command that its agent ran contains one of these.
    forbidden_commands: tuple[str, ...] = ()
    # Questions for a model about the finished session, as `runner.verifiers.judges` reads them.
    judges: tuple[dict[str, Any], ...] = ()

    # How a public benchmark's own rows say to run and read their tests.
    eval_script: str | None = None
    test_cmd: str | None = None
    log_parser: str | None = None
    fail_only: bool = False
    # It says how the row is graded, so it is part of the grader's version and not of the hash.
    harness: Harness = Field(Harness(), exclude=True)
    # What the row needs and fairtrial lacks. Such a task goes to the ledger.
    unsupported: str | None = None


class JudgeAccuracy(Frozen):
    """A judge's rates, each with the number of labels that it was measured on."""

    true_positive: float = Field(ge=0, le=1)
    positives: int = Field(gt=0)
    true_negative: float = Field(ge=0, le=1)
    negatives: int = Field(gt=0)


class JudgeStanding(Frozen):
    """Either why a judge does not count, in words that follow its name, or how accurate it is."""

    doubt: str | None = None
    accuracy: JudgeAccuracy | None = None


class CaseGroup(Frozen):
    """Where an authored case stands in its suite, which decides the numbers it counts toward."""

    category: str
    set: Literal["error-finding", "quality-estimate"]
    share: float = Field(0.0, ge=0, allow_inf_nan=False)
    screened: bool = False
    # Whether a person has read the case. None where an earlier version did not record it.
    read: bool | None = Field(None, exclude_if=lambda read: read is None)
    judges: dict[str, JudgeStanding] = Field({}, exclude_if=lambda judges: not judges)


class Problem(Frozen):
    """A task with its answer key, as suites hold them."""

    task: Task
    key: AnswerKey
    group: CaseGroup | None = None
    builtin: bool = False
    # What `report --by` groups it under.
    category: str | None = None
    tags: tuple[str, ...] = ()
    # For the audits: leaks that its format found, and repositories that hold its answer.
    leaks: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    @cached_property
    def content_hash(self) -> str:
        # Defaults are left out so that a new optional field changes no stored hash.
        return digest(self.model_dump(mode="json", include={"task", "key"}, exclude_defaults=True))
