"""A suite's folder: its definition, its cases and its checks."""

import ast
import shlex
import shutil
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fairtrial.errors import InputError
from fairtrial.files import writing
from fairtrial.readers import read_source, read_toml
from fairtrial.records import Frozen, Record, explain, fold
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.definition import Definition, require_known, valid_id
from fairtrial.runner.authoring.judge import Judge, read_judge
from fairtrial.runner.authoring.storage import (
    files_below,
    files_by_name,
    read_object,
    read_sources,
    write_object,
)
from fairtrial.suites.task import WorkspacePath

DEFINITION = "suite.toml"
STARTERS = Path(__file__).with_name("starters")


def suite_path(root: Path | str, agent: str | None = None) -> Path:
    return Path(root, "agents", valid_id(agent, "--agent")) if agent else Path(root)


def create_suite(path: Path, example: bool = False) -> "Suite":
    if (path / DEFINITION).exists():
        raise InputError(f"{path} holds a suite already")
    source = STARTERS / ("calendar" if example else "blank")
    for file in files_below(source):
        if (target := path / file.relative_to(source)).exists():
            raise InputError(f"{target} is in the way")
    with writing(path):
        shutil.copytree(source, path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__py*"))
    return Suite(path)


class Suite:
    """Each part is read once, when first asked for. Make another to see later edits."""

    def __init__(self, path: Path | str) -> None:
        self.path = path = Path(path)
        file = path / DEFINITION
        if not file.is_file():
            raise InputError(f"{path}: no {DEFINITION}; start one with `fairtrial cases init`")
        self.definition = Record(str(file), read_toml(file)).parse(Definition)

    @property
    def option(self) -> str:
        """What a `fairtrial cases` command needs in order to find this suite."""
        return "" if self.path == Path("evals") else f" --cases {shlex.quote(str(self.path))}"

    @cached_property
    def shares(self) -> dict[str, float]:
        categories = self.definition.categories
        total = sum(category.share for category in categories.values())
        return {name: category.share / total for name, category in categories.items()}

    @cached_property
    def case_files(self) -> list[Path]:
        return files_below(self.path / "cases", ".json")

    @cached_property
    def draft_files(self) -> list[Path]:
        return files_below(self.path / "drafts", ".json")

    @cached_property
    def _read(self) -> tuple[dict[str, tuple[Path, Case]], list[InputError]]:
        found: dict[str, tuple[Path, Case]] = {}
        errors = []
        for file in self.case_files:
            try:
                case = self.parse_case(read_object(file), file)
                if (first := found.setdefault(case.id, (file, case))[0]) != file:
                    raise InputError(f"{file}: {first} has the same id")
            except InputError as error:
                errors.append(error)
        return found, errors

    @property
    def cases(self) -> list[Case]:
        """The cases that can be read, dropped ones included. The rest are in `unreadable`."""
        return [case for _, case in self._read[0].values()]

    @property
    def kept(self) -> list[Case]:
        return [case for case in self.cases if case.dropped is None]

    @property
    def unreadable(self) -> list[InputError]:
        return self._read[1]

    def require_readable(self) -> None:
        if self.unreadable:
            raise self.unreadable[0]

    def case(self, name: str, where: str = "case") -> Case:
        if name not in self._read[0]:
            self.require_readable()
            require_known(name, self._read[0], where)
        return self._read[0][name][1]

    def file_of(self, case: Case) -> Path:
        return self._read[0][case.id][0]

    def parse_case(self, record: Record, file: Path) -> Case:
        """The case that `record` would be if it were stored at `file`."""
        where, fields = record.where, {"id": file.stem} | record.fields
        if "draft" in map(fold, fields):
            raise InputError(f"{where}: a draft; keep it in drafts/ until `cases confirm`")
        case = Record(where, fields).parse(Case)
        if case.id != file.stem:
            raise InputError(f"{where}: id: {case.id!r} does not match the file's name")
        if file.parent != self.path / "cases" / case.category:
            raise InputError(f"{where}: category: {case.category!r} does not match its folder")
        require_known(case.category, self.definition.categories, f"{where}: category")
        for mode in case.failure_modes:
            require_known(mode, self.definition.failure_modes, f"{where}: failure_modes")
        for entry in case.taxonomy_entries if self.definition.taxonomy else ():
            require_known(entry, self.definition.taxonomy, f"{where}: taxonomy_entries")
        if self.definition.seed is None:
            _require_files(case.start_state, f"{where}: start_state")
            _require_files(case.expected_end_state.world, f"{where}: expected_end_state.world")
        return case

    def record(self, case: Case, field: str, value: Frozen | None) -> None:
        """Keeps a screen, a reading or a drop in the case's file, or with None removes it."""
        file = self.file_of(case)
        fields = {k: v for k, v in read_object(file).fields.items() if fold(k) != field}
        write_object(file, fields | ({field: value.model_dump(mode="json")} if value else {}))
        self._read[0][case.id] = file, self.case(case.id).model_copy(update={field: value})

    @cached_property
    def code_checks(self) -> dict[str, str]:
        """Each check's source. It is only ever run in a sandbox."""
        checks = {}
        for file in files_by_name(self.path / "checks" / "code", ".py").values():
            source = read_source(file)
            try:
                body = ast.parse(source).body
            except (SyntaxError, ValueError, RecursionError) as error:
                raise InputError(f"{file}: not valid Python: {error}") from None
            if not any(isinstance(node, ast.FunctionDef) and node.name == "check" for node in body):
                raise InputError(f"{file}: defines no check(start, end, case)")
            checks[valid_id(file.stem, file)] = source
        for name, mode in self.definition.failure_modes.items():
            for check in mode.checks:
                require_known(check, checks, f"{self.path / DEFINITION}: {name}.checks")
        return checks

    @cached_property
    def judge_files(self) -> dict[str, Path]:
        return files_by_name(self.path / "checks" / "judge", ".md")

    @cached_property
    def judges(self) -> dict[str, Judge]:
        judges = {}
        for name, file in self.judge_files.items():
            judge = judges[name] = read_judge(file)
            require_known(
                judge.failure_mode, self.definition.failure_modes, f"{file}: failure_mode"
            )
        return judges

    @cached_property
    def idle_judges(self) -> list[str]:
        """Those whose failure mode no case lists."""
        judges = self.judges.items()
        return [name for name, judge in judges if not any(map(judge.is_asked_on, self.kept))]

    @cached_property
    def workspace_files(self) -> dict[str, str]:
        """What every case's agent finds in its workspace, such as its tools."""
        return read_sources(self.path / "workspace")

    @cached_property
    def world_files(self) -> dict[str, str]:
        """The scripts behind `seed` and `observe`, which the agent can neither read nor alter."""
        return read_sources(self.path / "world")


_FILES = TypeAdapter(dict[WorkspacePath, str], config={"defer_build": True})


def _require_files(world: object, where: str) -> None:
    try:
        _FILES.validate_python(world)
    except ValidationError as error:
        raise explain(error, f"{where} (with no `seed`, a world maps paths to text)") from None
