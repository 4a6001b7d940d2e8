"""What running sessions have spent or reserved, written so that it outlives a killed driver."""

import os
from pathlib import Path

from pydantic import TypeAdapter

from fairtrial.errors import InfrastructureError
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.rows import SessionKey

_JOURNAL = "under-way.jsonl"
_FORMAT_1_FILE = "under-way.json"
_COMPACT_BYTES = 4 * 2**20


class UnderWay:
    """Each line is one session's total so far, and replaces that session's earlier lines."""

    def __init__(self, run: Path) -> None:
        self._path = run / _JOURNAL
        self._file = self._path.open("ab", buffering=0)

    def note(self, spend: Spend) -> None:
        try:
            self._file.write(spend.model_dump_json(exclude_defaults=True).encode() + b"\n")
        except OSError as error:
            raise InfrastructureError(f"cannot write to {self._path}: {error.strerror}") from None
        except ValueError:
            pass  # The run has ended, and has counted the calls that were in flight.

    def sync(self) -> None:
        if not self._file.closed:
            os.fsync(self._file.fileno())

    @property
    def is_long(self) -> bool:
        return self._file.tell() > _COMPACT_BYTES

    def clear(self) -> None:
        self._file.truncate(0)
        self._file.seek(0)

    def close(self) -> None:
        self._file.close()
        if not any(each.tokens or each.cost for each in left_under_way(self._path.parent)):
            self._path.unlink()


def left_under_way(run: Path) -> list[Spend]:
    """What a killed driver had spent on sessions that it never settled."""
    spends: list[Spend] = []
    if (old := run / _FORMAT_1_FILE).exists():
        spends += TypeAdapter(list[Spend]).validate_json(old.read_bytes())
    if (journal := run / _JOURNAL).exists():
        spends += map(Spend.model_validate_json, journal.read_bytes().split(b"\n")[:-1])
    return list({SessionKey(each.task, each.variant, each.trial): each for each in spends}.values())


def forget_under_way(run: Path) -> None:
    for name in (_JOURNAL, _FORMAT_1_FILE):
        (run / name).unlink(missing_ok=True)
