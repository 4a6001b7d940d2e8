"""Puts placeholders where a trace has names, secrets and other personal data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from fairtrial.runner.authoring.names import find_names, is_common_word, is_listed_name
from fairtrial.runner.authoring.personal import find_personal_data
from fairtrial.runner.authoring.sensitive import find_secrets, texts

_WORD_EDGE = re.compile(r"(?<!\w)|(?!\w)")
# A field of such a name says what its value is.
_PERSON_FIELD = re.compile(
    r"(?:(?:full|first|last|sur|user|customer)_?name|customer|attendee|employee|claimant|guest"
    r"|owner|organi[sz]er|user)s?$",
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
        for found in find_personal_data(text, examples=True):
            assign(found.kind, found.value)
        key = field.rpartition(".")[2]
        own = text.removeprefix(f"{key}: ")
        if key == "name" and own[:1].isupper():
            own = f"with {own}"
        people += find_names(own, is_a_person=bool(_PERSON_FIELD.search(key)))
    # A person is one person in any letter case, and by any part of their name.
    for person in sorted(dict.fromkeys(people), key=lambda name: -name.count(" ")):
        placeholder = assign("NAME", person)
        parts = person.split()
        whole = [person.lower(), person.upper()] if len(parts) > 1 else []
        lowered = [p.lower() for p in parts if is_listed_name(p) and not is_common_word(p)]
        for spelling in (person.title(), *whole, *parts, *map(str.title, parts), *lowered):
            placeholders.setdefault(spelling, placeholder)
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
