"""The suite format: a task's folder, a folder of tasks, or a dataset of a `registry.json`."""

import re
from collections.abc import Iterator
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import with_home
from fairtrial.hashing import digest
from fairtrial.suites.formats.protocol import SuiteFormat
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task, TaskLimits

_DEFINITION = "task.toml"


class HarborTasks(SuiteFormat):
    def recognises(self, source: str) -> bool:
        return "registry.json" in source.lower() or bool(_folders(with_home(Path(source))))

    def load(self, source: str, split: str) -> Iterator[Problem]:
        from fairtrial.suites.formats.harbor.registry import dataset_folders

        path = with_home(Path(source))
        folders = _folders(path) or list(dataset_folders(path, self.cache))
        for folder in folders:
            yield _problem(folder, is_alone=len(folders) == 1)


def _folders(path: Path) -> list[Path]:
    if path.name == _DEFINITION and path.is_file():
        return [path.parent]
    if (path / _DEFINITION).is_file():
        return [path]
    return sorted(file.parent for file in path.glob(f"[!.]*/{_DEFINITION}"))


def _problem(folder: Path, *, is_alone: bool) -> Problem:
    """One task that cannot be read goes to the ledger, so that the others can run."""
    from fairtrial.suites.formats.harbor.leaks import leaks
    from fairtrial.suites.formats.harbor.task import RUN_SOLUTION, Unsupported, read_task

    try:
        harbor = read_task(folder)
    except InputError as error:
        if is_alone and not isinstance(error, Unsupported):
            raise
        why = str(error).replace(f"{folder}/", "")
        unreadable = Task(id=folder.resolve().name, statement="")
        return Problem(task=unreadable, key=AnswerKey(verifier="harbor", unsupported=why))
    first = harbor.steps[0]
    given = [harbor.site.model_dump(mode="json")]
    given += [step.model_dump(mode="json", include={"agent", "workdir"}) for step in harbor.steps]
    task = Task(
        id=harbor.name,
        statement="\n\n".join(step.instruction for step in harbor.steps),
        limits=TaskLimits(timeout=first.agent.timeout, test_timeout=first.verifier.timeout),
        network=first.agent.network,
        environment_digest=digest(given),
    )
    key = AnswerKey(
        verifier="harbor",
        verifier_options={"task": harbor},
        reference=Reference(command=RUN_SOLUTION) if harbor.has_solution else None,
    )
    return Problem(
        task=task,
        key=key,
        category=harbor.category,
        tags=harbor.tags,
        leaks=tuple(leaks(harbor)),
        sources=_origin(folder),
    )


def _origin(folder: Path) -> tuple[str, ...]:
    """The repository that the task was cloned from, which holds its solution."""
    for above in (folder.resolve(), *folder.resolve().parents):
        if (config := above / ".git" / "config").is_file():
            return tuple(
                re.findall(
                    r"(?m)^\s*url = .*?([\w.-]+/[\w.-]+?)(?:\.git)?/?$",
                    config.read_text(errors="replace"),
                )
            )
    return ()
