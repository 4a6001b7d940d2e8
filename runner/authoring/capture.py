"""Freezes a real failure as a JSON task: the repository's tracked files, as committed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from git import Blob

from fairtrial.errors import InputError
from fairtrial.records import Record
from fairtrial.runner.authoring.history import open_repository
from fairtrial.runner.authoring.sensitive import find_secrets
from fairtrial.runner.authoring.storage import write_object
from fairtrial.suites.formats.json_tasks import JsonTask

MAX_FILE_BYTES = 150 * 1024
MAX_TOTAL_BYTES = 1024 * 1024

_LOCK_FILE = re.compile(r"[.-]lock(?:b|file|\.\w+)?$|^(?:go\.sum|npm-shrinkwrap\.json)$")


@dataclass(frozen=True)
class Captured:
    file: Path
    files: int
    # Path -> why.
    left_out: dict[str, str]
    uncommitted_changes: bool


def write_task(
    name: str, statement: str, check: str, *, source: Path, out: Path, exclude: Sequence[str] = ()
) -> Captured:
    """Write `out`/tasks/NAME.json. `out` is itself left out, since it holds other tasks' checks."""
    file = out / "tasks" / f"{name}.json"
    fields = {"name": name, "task": statement, "check": check, "files": {}}
    Record("capture", fields).parse(JsonTask)
    if file.exists():
        raise InputError(f"{file} exists; choose another name")

    files: dict[str, str] = {}
    left_out: dict[str, str] = {}
    with open_repository(source) as repository:
        root, room = Path(repository.working_dir).resolve(), MAX_TOTAL_BYTES
        own = out.resolve() if out.resolve() != root else file.parent.resolve()
        entries = [e for e in repository.head.commit.tree.list_traverse() if e.type != "tree"]
        # Files that the task names come first, then small ones, in case not all will fit.
        wanted = f"{statement} {check}"
        for entry in sorted(
            entries, key=lambda e: (e.name not in wanted, e.size if isinstance(e, Blob) else 0)
        ):
            path = str(entry.path)
            if not isinstance(entry, Blob) or entry.mode == Blob.link_mode:
                left_out[path] = "a link or a submodule"
            elif any(fnmatchcase(path, g) or Path(path).is_relative_to(g) for g in exclude):
                left_out[path] = "excluded"
            elif (root / path).is_relative_to(own):
                left_out[path] = "part of the suite"
            elif _LOCK_FILE.search(entry.name):
                left_out[path] = "a lock file"
            elif entry.size > MAX_FILE_BYTES:
                left_out[path] = f"over {MAX_FILE_BYTES // 1024} KB"
            elif entry.size > room:
                left_out[path] = f"past {MAX_TOTAL_BYTES // 2**20} MB in all"
            elif (text := _text(entry)) is None:
                left_out[path] = "binary"
            else:
                files[path], room = text, room - entry.size
        uncommitted = repository.is_dirty()

    _refuse_secrets(files | {"--task": statement, "--check": check})
    fields["files"] = dict(sorted(files.items()))
    Record("capture", fields).parse(JsonTask)
    write_object(file, fields)
    return Captured(file, len(files), dict(sorted(left_out.items())), uncommitted)


def _text(blob: Blob) -> str | None:
    data: bytes = blob.data_stream.read()
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _refuse_secrets(texts: dict[str, str]) -> None:
    places = [
        f"{path}:{len(text[: secret.start + 1].splitlines())} ({secret.kind})"
        for path, text in texts.items()
        for secret in find_secrets(text)
    ]
    if places:
        raise InputError(
            f"nothing was captured, because of secrets at {', '.join(places[:10])}; "
            "remove them, or leave their files out with --exclude"
        )
