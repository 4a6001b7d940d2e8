"""A suite's journal: what was run, found, decided and asked, in order."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from fairtrial.readers import json_records
from fairtrial.records import Frozen, Record, Text
from fairtrial.runner.authoring.case import now
from fairtrial.runner.authoring.gates import GateName
from fairtrial.runner.authoring.storage import append_line
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import MANIFEST

FILE = "journal.jsonl"


class Entry(Frozen):
    format: Literal[1] = 1
    at: str
    kind: Literal["command", "finding", "decision", "question", "run", "checkpoint"]
    text: Text
    detail: str | None = None
    by: str | None = None
    gate: GateName | None = None
    # A run's folder or a checkpoint's page, relative to the suite.
    path: str | None = None
    # Whether the owner confirmed the decision, or someone inferred it.
    basis: Literal["confirmed", "inferred"] | None = None

    @model_validator(mode="after")
    def _only_decisions_have_a_basis(self) -> Self:
        if (self.kind == "decision") != (self.basis is not None):
            raise ValueError("a decision, and nothing else, is --confirmed or --inferred")
        if self.basis == "confirmed" and not self.by:
            raise ValueError("say --by whom the decision was confirmed")
        return self


def log(suite: Suite, kind: str, text: str, **fields: str | None) -> Entry:
    if kind == "decision":
        fields["basis"] = fields.get("basis") or "inferred"
    entry = Record("log", {"at": now(), "kind": kind, "text": text, **fields}).parse(Entry)
    append_line(suite.path / FILE, entry.model_dump_json(exclude_none=True))
    return entry


def entries(suite: Suite) -> list[Entry]:
    file = suite.path / FILE
    return [record.parse(Entry) for record in json_records(file)] if file.exists() else []


def runs(suite: Suite) -> list[Path]:
    """The runs of this suite that are still on the disk, oldest first."""
    paths = dict.fromkeys(entry.path for entry in entries(suite) if entry.kind == "run")
    folders = (suite.path.resolve() / path for path in paths if path)
    return [Path(os.path.relpath(each)) for each in folders if (each / MANIFEST).is_file()]
