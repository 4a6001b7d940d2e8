"""SWE-bench-format rows, in the dialects that public benchmarks use."""

import json
from collections.abc import Container, Iterable
from datetime import UTC, date, datetime

from pydantic import ValidationError

from fairtrial.errors import InputError, suggestion
from fairtrial.records import Record, fold
from fairtrial.suites.formats.dialects import dialect_of
from fairtrial.suites.formats.harness_files import HarnessFiles
from fairtrial.suites.formats.swebench_row import InstallConfig, InstanceRow
from fairtrial.suites.published import has_published_image
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

_SMITH = (
    "SWE-smith keeps the fix and the graded tests in its image, and fairtrial has no way to "
    "take them out of the agent's sandbox; give the row a base commit with the bug and a test_patch"
)


def problems_from_rows(
    records: Iterable[Record], files: HarnessFiles, *, from_hub: bool
) -> list[Problem]:
    """A public set is not the user's to mend, so its bad rows are excluded. Other sets' raise."""
    problems, errors, places = list[Problem](), list[InputError](), dict[str, str]()
    for number, record in enumerate(records, 1):
        try:
            problem = _problem_from_row(record, files)
        except InputError as error:
            errors.append(error)
            problem = _excluded(record, number, str(error), places)
        if (name := problem.task.id) in places:
            used = f"the id {name!r} is already used"
            errors.append(InputError(f"{record.where}: {used} at {places[name]}"))
            problem = _excluded(record, number, used, places)
        places[problem.task.id] = record.where
        problems.append(problem)
    good = [problem.task for problem in problems if problem.task.statement]
    public = from_hub or all(task.image or has_published_image(task) for task in good)
    if errors and not (good and public):
        raise errors[0]
    return problems


def _excluded(record: Record, number: int, cause: str, taken: Container[str]) -> Problem:
    given = next((value for key, value in record.fields.items() if fold(key) == "instance_id"), "")
    name = str(given or "").strip()
    try:
        task = Task(id=f"{name}-row-{number}" if name in taken else name, statement="")
    except ValidationError:
        task = Task(id=f"row-{number}", statement="")
    # The reason is hashed, so it leaves out the file's path, which may change between commands.
    reason = f"row {number} cannot be used: {cause.removeprefix(f'{record.where}: ')}"
    return Problem(task=task, key=AnswerKey(unsupported=reason))


def _problem_from_row(record: Record, files: HarnessFiles) -> Problem:
    given = {fold(key) for key in record.fields}
    row = _parsed(record, given)
    image = row.image or row.docker_image or row.image_name
    config, dialect = row.install_config or InstallConfig(), dialect_of(row, files)
    test_cmd = "; ".join(config.test_cmd) if isinstance(config.test_cmd, list) else config.test_cmd
    # SWE-smith's `patch` breaks working code, and its tests are in the repository already.
    makes_the_bug = "test_patch" not in given
    task = Task(
        id=row.instance_id,
        statement=_statement(row),
        repo=row.repo,
        base_commit=row.base_commit,
        version=row.version,
        created_at=_in_utc(row.created_at),
        image=image,
        published_image=dialect.image,
    )
    key = AnswerKey(
        reference=Reference(patch=row.patch) if row.patch and not makes_the_bug else None,
        test_patch=row.test_patch,
        fail_to_pass=row.FAIL_TO_PASS,
        pass_to_pass=row.PASS_TO_PASS,
        eval_script=row.eval_script or None,
        test_cmd=test_cmd or None,
        log_parser=row.log_parser or config.log_parser or None,
        fail_only=row.eval_type == "fail_only",
        unsupported=_SMITH if makes_the_bug else _lacking(row),
        harness=dialect.harness.model_copy(update={"supplied": files.parsers}),
    )
    return Problem(task=task, key=key)


def _parsed(record: Record, given: set[str]) -> InstanceRow:
    expected = ["instance_id", "repo", "base_commit", "problem_statement", "patch"]
    expected += ["FAIL_TO_PASS", "PASS_TO_PASS"]
    if "smith" not in str(record.fields.get("image_name", "")):
        expected.append("test_patch")
    for name in expected:
        if fold(name) not in given:
            others = [
                key for key in record.fields if fold(key) not in map(fold, InstanceRow.model_fields)
            ]
            hint = suggestion(name, others).replace("did you mean", "is it misspelt as")
            # A row may have no reference patch, but a misspelt `patch` column is an error.
            if hint or name != "patch":
                raise InputError(f"{record.where}: {name}: missing{hint}")
    return record.parse(InstanceRow, spell_check=("version", "created_at"))


def _in_utc(moment: datetime | date | None) -> datetime | None:
    if moment is None:
        return None
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _statement(row: InstanceRow) -> str:
    if row.before_repo_set_cmd is None:
        return row.problem_statement
    # Pro's tests rely on names that only these two further sections give.
    sections = [("", row.problem_statement), ("Requirements:\n", row.requirements)]
    sections.append(("Interface:\n", row.interface))
    return "\n\n".join(title + _unquoted(text) for title, text in sections if text)


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def _lacking(row: InstanceRow) -> str | None:
    assets = row.image_assets
    if isinstance(assets, dict) and assets.get("test_patch"):
        return "its tests need binary files (image_assets) that must be downloaded for grading"
    return None
