"""Secrets and personal data in text: finding them, and putting placeholders in their place."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

# Those of detect-secrets' patterns that know a credential by its form. Its entropy detectors flag
# every commit hash, and its verifiers would send the secret over the network.
_DETECTORS = re.compile("AWS|Azure|Discord|Git|JSON Web|PyPI|SendGrid|Slack|Square|Stripe|Twilio")
_SECRETS = {
    "private key": r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END[A-Z -]*|\Z)",
    "API key": r"\b(?:sk-(?=[\w-]{0,200}\d)[\w-]{20,}|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,})",
    "GitHub Token": r"\bgithub_pat_\w{40,}",
    "bearer token": r"\bBearer (?P<value>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)",
    "password in an address": r"://[^\s:/@]{1,100}:(?P<value>(?![<${%*]|pass|pwd|secret@)[^\s/@]{4,200})@",
    "password or key": (
        r"(?i)(?:password|passwd|secret|token|(?:api|access|secret)[_ -]?key)"
        r"[\"']?(?: is | ?[:=] ?)"
        r"(?!(?<== )(?:[a-z]+\d*_)+[a-z]+\d*\b)"  # In code, a variable's name.
        r"[\"']?(?P<value>(?=[^\s\"']{0,200}\d)(?=[^\s\"']{0,200}[a-z])[\w!@#$%^&*+/=-]{8,200})"
        r"(?![\w(\[]|\.\w)"
    ),
}
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,}")
_RESERVED_DOMAIN = re.compile(r"[@.](?:example(?:\.com|\.org|\.net)?|test|invalid)$", re.IGNORECASE)
_NUMBERS = {
    "PHONE": re.compile(
        r"(?<![\w.+-])(?:\+\d(?:[ .-]?\d){8,14}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})\b"
    ),
    "CARD": re.compile(r"(?<![\w-])[3-6]\d{3}(?:[ -]\d{4}){3}(?![\w-])"),
    "SSN": re.compile(r"(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])"),
}
_WORD = re.compile(r"(?<![\w<])[^\W\d_]+(?:['-](?!s\b)[^\W\d_]+)*(?!\w)")
_BEFORE_A_NAME = re.compile(
    r"\b(?:with|for|from|to|and|by|ask|tell|invite|e?mail|call|meet|cc|dear|hi|hello|thanks"
    r"|regards|am|i'm|is|named|mrs?|ms|dr|prof)[,.:]?\s+$",
    re.IGNORECASE,
)


class Found(NamedTuple):
    kind: str
    value: str
    start: int


def find_secrets(text: str) -> Iterator[Found]:
    end = 0
    found = (
        Found(kind, match.groupdict().get("value") or match[0], match.start())
        for kind, pattern in _secret_patterns()
        for match in pattern.finditer(text)
    )
    for secret in sorted(found, key=lambda secret: (secret.start, -len(secret.value))):
        if secret.start >= end and not secret.value.endswith("EXAMPLE"):
            end = secret.start + len(secret.value)
            yield secret


def find_personal_data(text: str) -> Iterator[Found]:
    for match in _EMAIL.finditer(text):
        if not _RESERVED_DOMAIN.search(match[0]):
            yield Found("EMAIL", match[0], match.start())
    for kind, pattern in _NUMBERS.items():
        yield from (Found(kind, match[0], match.start()) for match in pattern.finditer(text))


def find_names(text: str) -> Iterator[str]:
    """Capitalised words in a row, or one after a word such as "with". A guess that errs on yes."""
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


def texts(value: object, where: str = "") -> Iterator[tuple[str, str]]:
    """Each text in JSON-like data, with its field. A value follows its key, as in `token: ...`."""
    if isinstance(value, dict):
        for key, child in value.items():
            field = f"{where}.{key}" if where else key
            if isinstance(child, str):
                yield field, f"{key}: {child}"
            else:
                yield where, key
                yield from texts(child, field)
    elif isinstance(value, (list, tuple)):
        for child in value:
            yield from texts(child, where)
    elif isinstance(value, str):
        yield where, value


def redact(value: Any, names: Iterable[str] = ()) -> tuple[Any, dict[str, str]]:
    """The data with each recurring value under one placeholder; and value -> placeholder."""
    placeholders: dict[str, str] = {}
    counts: dict[str, int] = {}

    def assign(kind: str, text: str) -> str:
        if text not in placeholders:
            counts[kind] = counts.get(kind, 0) + 1
            placeholders[text] = f"<{kind}_{counts[kind]}>"
        return placeholders[text]

    people = [name.strip() for name in names if name.strip()]
    for field, text in texts(value):
        for secret in find_secrets(text):
            assign("KEY", secret.value)
        for address in _EMAIL.findall(text):
            assign("EMAIL", address)
        for found in find_personal_data(text):
            assign(found.kind, found.value)
        # A field such as `customer` or `attendees` says what its value is.
        is_person = re.search(r"(?:name|user|customer|attendee|owner|organi[sz]er)s?$", field)
        people += find_names(f"with {text.split(': ', 1)[-1]}" if is_person else text)
    for person in sorted(dict.fromkeys(people), key=lambda name: -name.count(" ")):
        placeholder = assign("NAME", person)
        for part in person.split():
            placeholders.setdefault(part, placeholder)
    if not placeholders:
        return value, {}

    longest_first = sorted(placeholders, key=len, reverse=True)
    pattern = re.compile(
        "|".join(
            rf"\b{re.escape(text)}\b" if "NAME" in placeholders[text] else re.escape(text)
            for text in longest_first
        )
    )

    def replaced(item: Any) -> Any:
        if isinstance(item, dict):
            return {replaced(key): replaced(child) for key, child in item.items()}
        if isinstance(item, (list, tuple)):
            return list(map(replaced, item))
        return pattern.sub(lambda m: placeholders[m[0]], item) if isinstance(item, str) else item

    return replaced(value), placeholders


@cache
def _secret_patterns() -> list[tuple[str, re.Pattern[str]]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: dict[str, Any] = get_mapping_from_secret_type_to_class()
    return [(kind, re.compile(pattern)) for kind, pattern in _SECRETS.items()] + [
        # The library's pattern for a JSON Web Token stops before its signature.
        (kind, re.compile(rf"(?<![A-Za-z0-9])(?:{pattern.pattern})[\w-]*", pattern.flags))
        for kind, detector in detectors.items()
        if _DETECTORS.match(kind)
        for pattern in detector.denylist
    ]


@cache
def _not_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("not_names.txt").read_text().split())
