"""SWE-bench-format rows, in the dialects that public benchmarks use."""

import ast
import json
import re
from datetime import UTC, date, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json

from fairtrial.errors import InputError, suggestion
from fairtrial.records import Record, Text, fold
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task, TaskName

_SMITH = (
    "SWE-smith keeps the fix and the graded tests in its image, and fairtrial has no way to "
    "take them out of the agent's sandbox; give the row a base commit with the bug and a test_patch"
)
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*+'" r'|"(?:[^"\\]|\\.)*+"')


def _test_list(value: Any) -> Any:
    """A list arrives as itself, as JSON text, as a Python literal, as empty text or as null."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    if isinstance(value, str):
        try:
            return json.loads(value.strip())
        except (ValueError, RecursionError):
            return _python_list(value.strip())
    return value


def _python_list(text: str) -> Any:
    try:
        ids = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"expected a list of test ids, not {text[:60]!r}") from None
    # pandas writes an array as ['a' 'b'], which Python reads as ['ab'].
    if isinstance(ids, list) and len(_QUOTED.findall(text)) > len(ids):
        raise ValueError("the ids have no commas between them; save the list as JSON")
    return ids


def _version(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError(f"{value} could have been {value}0; write the version in quotes")
    if isinstance(value, str) and re.fullmatch(r"\d+,\d+", value):
        raise ValueError(f"{value!r} has a decimal comma; keep the version as text")
    return str(value) if isinstance(value, int) else value or None


def _moment(value: Any) -> Any:
    # A spreadsheet's count of days, a year or 20230501 would be read as seconds into 1970.
    if re.fullmatch(r"\d{1,8}(\.\d+)?", str(value).strip()):
        raise ValueError(f"expected a day as YYYY-MM-DD, not {value!r}")
    return value.strip() or None if isinstance(value, str) else value


def _json_object(value: Any) -> Any:
    """Some copies of a benchmark hold an object as its JSON text, and none as empty text."""
    if not isinstance(value, str):
        return value
    return from_json(value) if value.startswith("{") else value or None


def _diff(value: Any) -> Any:
    if isinstance(value, str) and value.strip():
        if not re.search(r"(?m)^(diff --git |--- )", value):
            raise ValueError("not a unified diff")
        return value if value.endswith("\n") else value + "\n"
    return "" if value is None or isinstance(value, str) else value


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


Stripped = BeforeValidator(_stripped)
TestList = Annotated[tuple[str, ...], BeforeValidator(_test_list)]
Diff = Annotated[str, BeforeValidator(_diff)]
Version = Annotated[str | None, BeforeValidator(_version)]


class _InstallConfig(BaseModel):
    test_cmd: str | list[str] | None = None
    log_parser: str | None = None


class _Row(BaseModel):
    # Benchmarks add columns of their own.
    model_config = ConfigDict(extra="ignore", defer_build=True)

    instance_id: Annotated[TaskName, Stripped]
    repo: Annotated[str, Stripped, Field(min_length=1)]
    base_commit: Annotated[str, Stripped, Field(pattern=r"^\w[\w./+-]*$")]
    problem_statement: Text
    patch: Diff = ""
    test_patch: Diff = ""
    FAIL_TO_PASS: TestList
    PASS_TO_PASS: TestList
    version: Version = None
    created_at: Annotated[datetime | date | None, BeforeValidator(_moment)] = None

    image: str | None = None
    eval_script: str | None = None
    log_parser: str | None = None
    eval_type: str | None = None
    image_assets: Annotated[Any, BeforeValidator(_json_object)] = None
    # SWE-rebench and SWE-smith
    image_name: str | None = None
    docker_image: str | None = None
    install_config: Annotated[_InstallConfig | None, BeforeValidator(_json_object)] = None
    # SWE-bench Pro
    requirements: str | None = None
    interface: str | None = None
    before_repo_set_cmd: str | None = None


def problem_from_row(record: Record) -> Problem:
    given = {fold(key) for key in record.fields}
    row = _parsed(record, given)
    image = row.image or row.docker_image or row.image_name
    config = row.install_config or _InstallConfig()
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
    )
    return Problem(task=task, key=key)


def _parsed(record: Record, given: set[str]) -> _Row:
    expected = ["instance_id", "repo", "base_commit", "problem_statement", "patch"]
    expected += ["FAIL_TO_PASS", "PASS_TO_PASS"]
    if "smith" not in str(record.fields.get("image_name", "")):
        expected.append("test_patch")
    for name in expected:
        if fold(name) not in given:
            others = [key for key in record.fields if fold(key) not in map(fold, _Row.model_fields)]
            hint = suggestion(name, others).replace("did you mean", "is it misspelt as")
            # A row may have no reference patch, but a misspelt `patch` column is an error.
            if hint or name != "patch":
                raise InputError(f"{record.where}: {name}: missing{hint}")
    return record.parse(_Row, spell_check=("version", "created_at"))


def _in_utc(moment: datetime | date | None) -> datetime | None:
    if moment is None:
        return None
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _statement(row: _Row) -> str:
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


def _lacking(row: _Row) -> str | None:
    assets = row.image_assets
    if isinstance(assets, dict) and assets.get("test_patch"):
        return "its tests need binary files (image_assets) that must be downloaded for grading"
    return None
