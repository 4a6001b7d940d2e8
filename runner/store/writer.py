"""The only writer of a run's folder."""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from fairtrial.credentials import without_secrets
from fairtrial.errors import InfrastructureError, InputError
from fairtrial.files import write_atomically
from fairtrial.runner.store import folder
from fairtrial.runner.store.manifest import Manifest, Spend, TaskRecord
from fairtrial.runner.store.rows import Artifacts, Attempt, Row, SessionKey, Ungraded
from fairtrial.runner.store.under_way import forget_under_way, left_under_way

_LOCK = ".lock"
_ADDED_LINE = re.compile(rb"^\+.*", re.MULTILINE)
_JOURNALS = (folder.ROWS, folder.UNGRADED, folder.TASKS, folder.SPEND)


class RunWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = (path / _LOCK).open("w")
        except OSError as error:
            raise InputError(f"--out: cannot use {path}: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(f"{path}: another fairtrial is writing this run") from None
        self._row_count = 0
        # Sessions' files are synced in parallel, and always before the rows that refer to them.
        self._savers, self._saving = ThreadPoolExecutor(16, "save"), list[Future[None]]()
        self.resuming = (path / folder.MANIFEST).exists()
        for name in _JOURNALS:
            if (path / name).exists() and not self.resuming:
                self.close()
                raise InputError(f"{path}: it has a {name} but is not a run; choose another --out")

    def recover(self) -> None:
        """Put right what a killed driver left half done."""
        with self._writing():
            for name in _JOURNALS:
                if (journal := self.path / name).exists():
                    sizes = _whole_line_sizes(journal)
                    if sum(sizes) < journal.stat().st_size:
                        os.truncate(journal, sum(sizes))
                    self._row_count += len(sizes) if name == folder.ROWS else 0
            if spends := left_under_way(self.path):
                run = folder.RunFolder(self.path)
                graded = {row.key for row in run.rows if row.has_work}
                for spend in spends:
                    key = SessionKey(spend.task, spend.variant, spend.trial)
                    if key not in graded and (spend.late or key not in run.ungraded):
                        self.add_lost([spend])
            forget_under_way(self.path)

    def save_manifest(self, manifest: Manifest) -> None:
        with self._writing():
            text = without_secrets(manifest.model_dump_json())
            write_atomically(self.path / folder.MANIFEST, text.encode())

    def save_work(self, key: SessionKey, work: Artifacts, collected: bytes = b"") -> None:
        trace = "".join(json.dumps(event, default=repr) + "\n" for event in work.trace).encode()
        self._save(
            key, {folder.PATCH: work.patch, folder.TRACE: trace, folder.COLLECTED: collected}
        )

    def save_test_log(self, key: SessionKey, log: bytes) -> None:
        self._save(key, {folder.TEST_LOG: log})

    def _save(self, key: SessionKey, files: dict[str, bytes]) -> None:
        self._saving.append(self._savers.submit(self._save_now, key, files))

    def _save_now(self, key: SessionKey, files: dict[str, bytes]) -> None:
        home = self.path / folder.session_dir(key)
        with self._writing():
            for name, data in files.items():
                if data:
                    write_atomically(home / name, _without_secrets_in(name, data))
                else:
                    (home / name).unlink(missing_ok=True)

    def save_log(self, name: str, log: bytes) -> str:
        """Returns its path within the run."""
        path = Path("logs", f"{folder.folder_name(name)}.log")
        with self._writing():
            write_atomically(self.path / path, without_secrets(log))
        return str(path)

    def add_reply(self, key: SessionKey, line: bytes) -> None:
        """Not synced, since a reply that is lost is only paid for again."""
        path = self.path / folder.session_dir(key) / folder.REPLIES
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as replies:
                replies.write(without_secrets(line))

    def drop_replies(self, key: SessionKey) -> None:
        with self._writing():
            (self.path / folder.session_dir(key) / folder.REPLIES).unlink(missing_ok=True)

    def add_rows(self, rows: Sequence[Row]) -> None:
        self._append(folder.ROWS, rows)
        self._row_count += len(rows)

    def add_ungraded(self, attempts: Iterable[Attempt]) -> None:
        entries = (Ungraded(attempt=each, after=self._row_count) for each in attempts)
        self._append(folder.UNGRADED, entries)

    def add_tasks(self, records: Iterable[TaskRecord]) -> None:
        self._append(folder.TASKS, records)

    def add_lost(self, spends: Iterable[Spend]) -> None:
        self._append(folder.SPEND, (spend for spend in spends if spend.tokens or spend.cost))

    def close(self) -> None:
        self._savers.shutdown()
        self._lock.close()

    def _append(self, name: str, records: Iterable[BaseModel]) -> None:
        for saving in self._saving:
            saving.result()
        self._saving.clear()
        if lines := "".join(_line(record) for record in records):
            with self._writing(), (self.path / name).open("ab") as journal:
                journal.write(without_secrets(lines.encode()))
                journal.flush()
                os.fsync(journal.fileno())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot write to {self.path}: {error.strerror}; the same command resumes"
            raise InfrastructureError(message) from None


def _without_secrets_in(name: str, data: bytes) -> bytes:
    """A patch must still apply, and a verifier's own encoding may hold lengths."""
    if name == folder.PATCH and without_secrets(data) != data:
        return _ADDED_LINE.sub(lambda line: without_secrets(line[0]), data)
    return without_secrets(data, same_length=name == folder.COLLECTED)


def _line(record: BaseModel) -> str:
    try:
        return record.model_dump_json(exclude_defaults=True) + "\n"
    except ValueError:
        # Text from a sandbox can hold lone surrogates, which JSON readers refuse.
        text = json.dumps(record.model_dump(exclude_defaults=True), ensure_ascii=False)
        return text.encode(errors="replace").decode() + "\n"


def _whole_line_sizes(journal: Path) -> list[int]:
    with journal.open("rb") as lines:
        return [len(line) for line in lines if line.endswith(b"\n")]
