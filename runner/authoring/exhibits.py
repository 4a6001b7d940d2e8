"""Cases and worlds as text for a person to read. Secrets are masked."""

import difflib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from fairtrial.runner.authoring.sensitive import without_secrets
from fairtrial.text import both_ends

MAX_CHARACTERS = 30_000


@dataclass(frozen=True)
class Exhibit:
    title: str
    text: str
    # A world is long, so a page sets it apart from the rest.
    kind: Literal["text", "diff", "world"] = "text"

    @staticmethod
    def of(title: str, value: object, kind: Literal["text", "diff", "world"] = "text") -> "Exhibit":
        text = without_secrets(value if isinstance(value, str) else _laid_out(value))
        return Exhibit(title, both_ends(text, MAX_CHARACTERS, "[{} characters left out]"), kind)


def case_exhibits(case: Mapping[str, Any]) -> list[Exhibit]:
    """`case` has the fields of a case's file. It may be an unfinished draft."""
    expected = case.get("expected_end_state")
    expected = expected if isinstance(expected, dict) else {}
    start, end = case.get("start_state"), expected.get("world")
    return [
        *request_exhibits(case),
        Exhibit.of("Expected change", difference(start, end), "diff"),
        Exhibit.of("Expected reply", expected.get("output") or "(none)"),
        *_if_given(case, reference_command="Reference command"),
        Exhibit.of("Starting world", start, "world"),
        Exhibit.of("Expected world", end, "world"),
    ]


def request_exhibits(case: Mapping[str, Any]) -> Iterator[Exhibit]:
    return _if_given(case, trigger="Request", inputs="Inputs", followups="Follow-ups")


def observed(text: object) -> object:
    """A world as `observe` printed it, which an agent may have made unreadable."""
    with suppress(ValueError, RecursionError):
        return json.loads(str(text))
    return text


def difference(start: object, end: object) -> str:
    before, after = (_laid_out(world).splitlines() for world in (start, end))
    _, _, *lines = list(difflib.unified_diff(before, after, n=4, lineterm="")) or ["", ""]
    return "\n".join("..." if line[:2] == "@@" else line for line in lines[1:]) or "(no change)"


def _if_given(case: Mapping[str, Any], **titles: str) -> Iterator[Exhibit]:
    return (Exhibit.of(title, case[name]) for name, title in titles.items() if case.get(name))


def _laid_out(value: object) -> str:
    """As JSON, except that files keep their own lines."""
    is_files = isinstance(value, dict) and all(isinstance(text, str) for text in value.values())
    if is_files and isinstance(value, dict) and any("\n" in text for text in value.values()):
        files = sorted(value.items())
        return "\n".join(f"{path}:\n  " + text.replace("\n", "\n  ") for path, text in files)
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
