"""The built-in suite formats, and loading tasks with whichever format recognises them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import with_home
from fairtrial.readers import read_records
from fairtrial.records import Record
from fairtrial.suites.formats.json_tasks import load_json_tasks
from fairtrial.suites.formats.protocol import SuiteFormat
from fairtrial.suites.formats.python_tasks import load_python_tasks
from fairtrial.suites.task import Problem

_BUILTIN = Path(__file__).with_name("builtin")
_FILE_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".csv", ".tsv")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?(?:@([\w./-]+))?")
# A diff's last line may be a blank line of context.
_VERBATIM = ("patch", "test_patch")


def is_hub_name(suite: str) -> bool:
    looks_like_one = _HUB_NAME.fullmatch(suite)
    return bool(looks_like_one) and not (
        Path(suite).exists() or suite.lower().endswith(_FILE_SUFFIXES)
    )


class SweBenchRows(SuiteFormat):
    options = ("suite",)

    def recognises(self, source: str) -> bool:
        return True

    def load(self, source: str, split: str = "test") -> list[Problem]:
        from fairtrial.suites.formats.harness_files import HarnessFiles
        from fairtrial.suites.formats.swebench import problems_from_rows

        files = HarnessFiles(self.harness)
        if is_hub_name(source) or Path(source).is_dir():
            records = _hub_records(source, split)
        else:
            records = read_records(with_home(Path(source)), ["instance_id"], _VERBATIM)
        return problems_from_rows(records, files, from_hub=is_hub_name(source))


class JsonTasks(SuiteFormat):
    options = ("cases",)

    def recognises(self, source: str) -> bool:
        return Path(source).exists()

    def load(self, source: str, split: str) -> list[Problem]:
        return _distinct(load_json_tasks(Path(source)))


class PythonTasks(SuiteFormat):
    options = ("cases",)

    def recognises(self, source: str) -> bool:
        return source.lower().endswith(".py") and Path(source).exists()

    def load(self, source: str, split: str) -> list[Problem]:
        return load_python_tasks(Path(source))


def load_tasks(
    formats: Sequence[SuiteFormat], option: str, source: str, split: str
) -> list[Problem]:
    loaded = format_of(formats, option, source).load(source, split)
    if problems := _distinct((source, each) for each in loaded):
        return problems
    raise InputError(f"{source}: there are no tasks in it")


def format_of(formats: Sequence[SuiteFormat], option: str, source: str) -> SuiteFormat:
    """The last format to recognise what `--suite` or `--cases` names."""
    for suite_format in reversed(formats):
        if option in suite_format.options and suite_format.recognises(source):
            return suite_format
    raise InputError(f"--{option}: {source} does not exist")


def load_builtin(name: str) -> list[Problem]:
    return _distinct(load_json_tasks(_BUILTIN / name, builtin=True))


def _distinct(found: Iterable[tuple[str, Problem]]) -> list[Problem]:
    problems, places = [], dict[str, str]()
    for where, problem in found:
        if (name := problem.task.id) in places:
            raise InputError(f"{where}: the id {name!r} is already used at {places[name]}")
        places[name] = where
        problems.append(problem)
    return problems


def _hub_records(name: str, split: str) -> Iterator[Record]:
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    parts = _HUB_NAME.fullmatch(name) if is_hub_name(name) else None
    path, config, revision = parts.groups() if parts else (name, None, None)
    try:
        rows = datasets.load_dataset(path, config, split=split, revision=revision)
    except Exception as error:  # The hub's client and each format's reader raise their own kinds.
        raise InputError(f"{name}: no such file, and not loadable as a dataset: {error}") from None
    for number, row in enumerate(rows, 1):
        yield Record(f"{name}: row {number}", row)
