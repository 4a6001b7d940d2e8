"""Loading a suite from wherever the user names it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import with_home
from fairtrial.readers import read_records
from fairtrial.records import Record
from fairtrial.suites.formats.json_tasks import load_json_tasks
from fairtrial.suites.task import Problem

_BUILTIN = Path(__file__).with_name("builtin")
_FILE_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".csv", ".tsv")
# A diff's last line may be a blank line of context.
_VERBATIM = ("patch", "test_patch")


def is_hub_name(suite: str) -> bool:
    looks_like_one = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", suite)
    return bool(looks_like_one) and not (
        Path(suite).exists() or suite.lower().endswith(_FILE_SUFFIXES)
    )


def load_suite(suite: str, split: str = "test") -> list[Problem]:
    from fairtrial.suites.formats.swebench import problem_from_row

    if is_hub_name(suite) or Path(suite).is_dir():
        records = _hub_records(suite, split)
    else:
        records = read_records(with_home(Path(suite)), ["instance_id"], _VERBATIM)
    return _distinct(suite, ((record.where, problem_from_row(record)) for record in records))


def load_cases(path: Path) -> list[Problem]:
    from fairtrial.runner.authoring.suite import load as case_suites

    if not path.exists():
        raise InputError(f"--cases: {path} does not exist")
    if path.suffix.lower() == ".py":
        from fairtrial.suites.formats.python_tasks import load_python_tasks

        problems = load_python_tasks(path)
    elif case_suites.is_case_suite(path):
        problems = case_suites.load_cases(path)
    else:
        return _distinct(str(path), load_json_tasks(path))
    return _distinct(str(path), ((str(path), problem) for problem in problems))


def load_builtin(name: str) -> list[Problem]:
    return _distinct(name, load_json_tasks(_BUILTIN / name, builtin=True))


def _distinct(source: str, found: Iterable[tuple[str, Problem]]) -> list[Problem]:
    problems, places = [], dict[str, str]()
    for where, problem in found:
        if (name := problem.task.id) in places:
            raise InputError(f"{where}: the id {name!r} is already used at {places[name]}")
        places[name] = where
        problems.append(problem)
    if not problems:
        raise InputError(f"{source}: there are no tasks in it")
    return problems


def _hub_records(name: str, split: str) -> Iterator[Record]:
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    try:
        rows = datasets.load_dataset(name, split=split)
    except Exception as error:  # The hub's client and each format's reader raise their own kinds.
        raise InputError(f"{name}: no such file, and not loadable as a dataset: {error}") from None
    for number, row in enumerate(rows, 1):
        yield Record(f"{name}: row {number}", row)
