"""Which commits mining has tried, kept beside its tasks so that none is tried twice."""

import json
from pathlib import Path

from fairtrial.readers import json_records
from fairtrial.runner.authoring.storage import append_line


class TriedCommits:
    """`conditions` stands for the recipe and the model, on which a commit's fate depends."""

    def __init__(self, tasks: Path, conditions: str) -> None:
        self._file, self._conditions = tasks.with_suffix(".tried"), conditions
        records = json_records(self._file) if self._file.exists() else ()
        self._entries = [dict(record.fields) for record in records]
        # A task that the user took out stays out, but deleting the whole file starts it afresh.
        if self._entries and not tasks.exists():
            self._entries = [entry for entry in self._entries if entry.get("dropped")]
            self._file.write_text("".join(json.dumps(entry) + "\n" for entry in self._entries))

    def settled(self, *, retry: bool) -> set[str]:
        return {
            str(entry.get("id"))
            for entry in self._entries
            if not entry.get("dropped") or (entry.get("under") == self._conditions and not retry)
        }

    def add(self, task: str, dropped: str | None = None) -> None:
        entry = {"id": task, "dropped": dropped, "under": self._conditions}
        append_line(self._file, json.dumps(entry))
