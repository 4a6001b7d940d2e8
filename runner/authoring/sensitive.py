"""Finds secrets in text."""

import re
from collections.abc import Iterator
from functools import cache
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


def without_secrets(text: str) -> str:
    """For a page or a record that is made from text which `validate` has not passed."""
    for value in {secret.value for secret in find_secrets(text)}:
        text = text.replace(value, "<SECRET>")
    return text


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
