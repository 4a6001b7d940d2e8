"""The columns of a SWE-bench-format row, in the forms that copies of the benchmarks have."""

import ast
import json
import re
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json

from fairtrial.records import Text
from fairtrial.suites.task import TaskName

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


def _commands(value: Any) -> Any:
    """A CSV file holds a list of commands as its text."""
    is_list = isinstance(value, str) and re.match(r"""\[(['"]|\]$)""", value.strip())
    return _test_list(value) if is_list else value


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


Stripped = BeforeValidator(_stripped)
TestList = Annotated[tuple[str, ...], BeforeValidator(_test_list)]
Commands = Annotated[str | list[str] | None, BeforeValidator(_commands)]
Diff = Annotated[str, BeforeValidator(_diff)]
Version = Annotated[str | None, BeforeValidator(_version)]


class InstallConfig(BaseModel):
    test_cmd: str | list[str] | None = None
    log_parser: str | None = None
    install: str | list[str] | None = None
    eval_commands: str | list[str] | None = None


class InstanceRow(BaseModel):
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
    install_config: Annotated[InstallConfig | None, BeforeValidator(_json_object)] = None
    # SWE-bench Pro
    requirements: str | None = None
    interface: str | None = None
    before_repo_set_cmd: str | None = None
    dockerhub_tag: str | None = None
    selected_test_files_to_run: TestList = ()
    # SWE-bench-Live
    test_cmds: Commands = None
    rebuild_cmds: Commands = None
    print_cmds: Commands = None
    parser: str | None = None
