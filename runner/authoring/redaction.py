"""Puts placeholders where a trace has names, secrets and other personal data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fairtrial.runner.authoring.sensitive import EMAIL, find_personal_data, find_secrets, texts

_WORD_EDGE = re.compile(r"(?<!\w)|(?!\w)")
_WORD = re.compile(r"(?<![\w<])[^\W\d_]+(?:['-](?!s\b)[^\W\d_]+)*(?!\w)")
_BEFORE_A_NAME = re.compile(
    r"\b(?:with|for|from|to|and|by|ask|tell|invite|e?mail|call|meet|cc|dear|hi|hello|thanks"
    r"|regards|am|i'm|is|named|mrs?|ms|dr|prof)[,.:]?\s+$",
    re.IGNORECASE,
)


def redact(value: Any, names: Iterable[str] = ()) -> tuple[Any, dict[str, str]]:
    """Returns the redacted data, and the placeholder that stands for each value."""
    placeholders: dict[str, str] = {}
    counts: Counter[str] = Counter()

    def assign(kind: str, text: str) -> str:
        if text not in placeholders:
            counts[kind] += 1
            placeholders[text] = f"<{kind}_{counts[kind]}>"
        return placeholders[text]

    people = [name.strip() for name in names if name.strip()]
    for field, text in texts(value):
        for secret in find_secrets(text):
            assign("KEY", secret.value)
        for address in EMAIL.findall(text):
            assign("EMAIL", address)
        for found in find_personal_data(text):
            assign(found.kind, found.value)
        # A field such as `customer` or `attendees` says what its value is.
        is_person = re.search(r"(?:name|user|customer|attendee|owner|organi[sz]er)s?$", field)
        people += _find_names(f"with {text.split(': ', 1)[-1]}" if is_person else text)
    for person in sorted(dict.fromkeys(people), key=lambda name: -name.count(" ")):
        placeholder = assign("NAME", person)
        for part in person.split():
            placeholders.setdefault(part, placeholder)
    return _Replacer(placeholders).in_data(value), placeholders


class _Replacer:
    """Replaces values by lookup, since one regex would try every value at every character."""

    def __init__(self, placeholders: dict[str, str]) -> None:
        self._placeholders = placeholders
        # By first character, longest first.
        self._lengths: dict[str, list[int]] = {}
        for first, length in sorted({(text[0], len(text)) for text in placeholders}, reverse=True):
            self._lengths.setdefault(first, []).append(length)

    def in_data(self, item: Any) -> Any:
        if isinstance(item, dict):
            return {self.in_data(key): self.in_data(child) for key, child in item.items()}
        if isinstance(item, (list, tuple)):
            return list(map(self.in_data, item))
        return "".join(self._pieces(item)) if isinstance(item, str) else item

    def _pieces(self, text: str) -> Iterator[str]:
        start = 0
        while start < len(text):
            value = self._value_at(text, start)
            yield self._placeholders[value] if value else text[start]
            start += len(value) or 1

    def _value_at(self, text: str, start: int) -> str:
        for length in self._lengths.get(text[start], ()):
            value = text[start : start + length]
            if placeholder := self._placeholders.get(value):
                whole = _WORD_EDGE.match(text, start) and _WORD_EDGE.match(text, start + length)
                if whole or not placeholder.startswith("<NAME"):
                    return value
        return ""


def _find_names(text: str) -> Iterator[str]:
    """Guesses names, generously: capitalised words in a row, or one after a word like "with"."""
    runs: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(text):
        if word[0][0].isupper() and not word[0].isupper() and word[0].lower() not in _not_names():
            if runs and text[runs[-1][-1].end() : word.start()] == " ":
                runs[-1].append(word)
            else:
                runs.append([word])
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        owns = text.startswith("'s", end)
        if len(run) > 1 or owns or _BEFORE_A_NAME.search(text[max(0, start - 12) : start]):
            yield text[start:end]


@cache
def _not_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("not_names.txt").read_text().split())
