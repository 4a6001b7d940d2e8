"""The two forms of an Inspect log: one JSON document, or a zip file of them."""

import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field, RootModel
from pydantic_core import from_json

from fairtrial.errors import InputError
from fairtrial.readers import read_text
from fairtrial.runner.report.imported.results import Amount, Count, Foreign, Name, Part, parsed

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_DOCUMENT_BYTES = 2 * 2**30


class InspectUsage(Foreign):
    output_tokens: Count = 0
    total_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    reasoning_tokens: Count | None = None
    total_cost: Amount | None = None


class InspectScore(Foreign):
    value: Any = None
    explanation: str | None = None


class InspectSample(Foreign):
    """A sample or its summary, which has only the text of an error and the type of a limit."""

    id: Name
    epoch: int = Field(1, ge=1)
    input: Any = None
    scores: dict[str, InspectScore] | None = None
    model_usage: dict[str, InspectUsage] | None = None
    role_usage: dict[str, InspectUsage] | None = None
    total_time: float | None = None
    turn_count: Count | None = None
    error: str | dict[str, Any] | None = None
    limit: str | dict[str, Any] | None = None
    invalidation: Any = None
    retries: Count | None = None
    error_retries: list[Foreign] | None = None


class InspectCall(Foreign):
    id: str | None = None
    function: str = ""
    arguments: Any = None


class InspectMessage(Foreign):
    role: str
    content: Any = None
    tool_calls: list[InspectCall] | None = None
    tool_call_id: Any = None
    error: dict[str, Any] | None = None


class InspectConversation(Foreign):
    id: Name
    epoch: int = 1
    messages: list[InspectMessage] = []
    attachments: dict[str, str] = {}
    scores: dict[str, InspectScore] | None = None


class InspectDataset(Foreign):
    sample_ids: list[Name] | None = None


class InspectHeadline(Foreign):
    scorer: str | None = None
    score: str | None = None


class InspectSpecification(Foreign):
    task: Name
    task_id: str | None = None
    created: str = ""
    model: Name
    solver: str | None = None
    solver_args: Any = None
    model_generate_config: dict[str, Any] = {}
    dataset: InspectDataset = Field(default_factory=InspectDataset)
    config: dict[str, Any] = {}
    headline_metric: InspectHeadline | None = None


class InspectTotals(Foreign):
    total_samples: Count = 0
    headline: InspectHeadline | None = None


class InspectHeader(Foreign):
    status: str = "started"
    eval: InspectSpecification
    results: InspectTotals | None = None
    invalidated: bool = False


class InspectDocument(InspectHeader):
    samples: list[InspectSample] | None = None


class InspectConversations(Foreign):
    samples: list[InspectConversation] = []


class InspectSummaries(RootModel[list[InspectSample]]):
    pass


class JsonLog:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path}: over 2 GiB; convert it with `inspect log convert --to eval`")
        self._path = path
        self.header = parsed(InspectDocument, read_text(path), path)

    def samples(self) -> list[InspectSample]:
        return self.header.samples or []

    def conversation(self, sample: str, epoch: int) -> InspectConversation | None:
        return self._conversations.get((sample, epoch))

    @cached_property
    def _conversations(self) -> dict[tuple[str, int], InspectConversation]:
        log = parsed(InspectConversations, read_text(self._path), self._path)
        return {(each.id, each.epoch): each for each in log.samples}


class ZippedLog:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with self._reading():
            self._version = path.stat().st_mtime_ns, path.stat().st_size
            self._names = dict.fromkeys(_archive(self._path, self._version).namelist())
        # A log gets its header when the evaluation ends.
        name = "header.json" if "header.json" in self._names else "_journal/start.json"
        if name not in self._names:
            raise InputError(f"{path}: not an Inspect log: it has no header.json")
        self.header = self._member(InspectHeader, name)

    def samples(self) -> list[InspectSample]:
        if "summaries.json" in self._names and not self.header.invalidated:
            summaries = self._member(InspectSummaries, "summaries.json").root
            # Summaries are far smaller than samples, but those of older releases have no tokens.
            if any(summary.model_usage is not None for summary in summaries):
                return summaries
        names = (
            name
            for name in self._names
            if re.fullmatch(r"samples/.+_epoch_\d+(/sample)?\.json", name)
        )
        return [self._member(InspectSample, name) for name in names]

    def conversation(self, sample: str, epoch: int) -> InspectConversation | None:
        name = f"samples/{sample}_epoch_{epoch}.json"
        return self._member(InspectConversation, name) if name in self._names else None

    def _member(self, model: type[Part], name: str) -> Part:
        with self._reading():
            archive = _archive(self._path, self._version)
            if archive.getinfo(name).file_size > MAX_DOCUMENT_BYTES:
                raise InputError(f"{self._path}: {name} is over 2 GiB")
            content = archive.read(name)
        return parsed(model, content, f"{self._path}: {name}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            ZstdError,
            EOFError,
            KeyError,
            RuntimeError,
        ) as error:
            raise InputError(f"{self._path}: not a whole Inspect log: {error}") from None


@lru_cache(32)
def _archive(path: Path, version: tuple[int, int]) -> zipfile.ZipFile:
    """A folder may have more logs than a process may keep open, and a log may still be growing."""
    return zipfile.ZipFile(path)


def is_log(path: Path) -> bool:
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file, suppress(ValueError):
            head = from_json(file.read(2**16), allow_partial=True)
            return isinstance(head, dict) and isinstance(head.get("eval"), dict)
    return path.suffix.lower() == ".eval"


def open_log(path: Path) -> JsonLog | ZippedLog:
    return ZippedLog(path) if path.suffix.lower() == ".eval" else JsonLog(path)
