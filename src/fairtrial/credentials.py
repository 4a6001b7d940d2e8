"""Keeps credentials out of stored files and messages."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, AnyStr
from urllib.parse import quote, unquote, urlsplit

MASK = "[secret]"
_USER_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:\w*KEY|\w*TOKEN|SECRET\w*|PASS(?:WORD|WD)?|CREDENTIALS?)(?:$|_)"
)
# A value after a query's parameter, an option, a variable or a header that names a credential.
_NAMED_IN_TEXT = re.compile(
    r"(?i)(?:(?:key|token|secret|passw(?:or)?d|signature|[?&]sig)(?:=|: )"
    r"|(?:--|[_:-])(?:api-?key|(?:auth)?token|secret|password) |(?:bearer|basic) )"
    r"""["']?([^\s"'&;$\\<>()\[\]{}]+)"""
)
_known: frozenset[str] = frozenset()


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def is_secret_header(name: str) -> bool:
    return is_secret_name(name.replace("-", "_")) or bool(re.search("(?i)auth|cookie", name))


def without_credentials(text: str) -> str:
    return _USER_IN_ADDRESS.sub("", text)


def masked(value: Any) -> Any:
    """JSON data with a mark wherever an address or a command holds a credential."""
    if isinstance(value, Mapping):
        return {name: masked(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [
            MASK if _is_named_by(before, each) else masked(each) for before, each in _pairs(value)
        ]
    if not isinstance(value, str):
        return value
    text = _USER_IN_ADDRESS.sub(f"{MASK}@", value)
    for secret in filter(_looks_secret, _NAMED_IN_TEXT.findall(text)):
        text = text.replace(secret, MASK)
    return text


def remember(*secrets: str) -> None:
    """From now on, `without_secrets` masks these in this process."""
    global _known
    for secret in filter(_looks_secret, map(str.strip, secrets)):
        _known |= {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}


def remember_in(settings: Any) -> None:
    """Remembers each credential in these settings, and the value of each secret variable."""
    if isinstance(settings, Mapping):
        for name, value in settings.items():
            if isinstance(value, str) and is_secret_header(str(name)) and name != "key_env":
                remember(value, *value.split()[1:2])
            remember_in(value)
    elif isinstance(settings, list | tuple):
        for before, each in _pairs(settings):
            remember(*[each] * _is_named_by(before, each))
            remember_in(each)
    elif isinstance(settings, str):
        remember(*_NAMED_IN_TEXT.findall(settings))
        for user in _USER_IN_ADDRESS.findall(settings):
            password = user[:-1].rpartition(":")[2]
            remember(password, unquote(password))


def without_secrets(text: AnyStr, *, same_length: bool = False) -> AnyStr:
    for secret in sorted(_known, key=len, reverse=True):
        encoded = secret.encode(errors="surrogateescape")
        mask = "*" * len(encoded) if same_length else MASK
        if isinstance(text, str):
            text = text.replace(secret, mask)
        else:
            text = text.replace(encoded, mask.encode())
    return text


def server_name(url: str) -> str:
    """A server's host and path. Its port, credentials and API version do not identify it."""
    parts = urlsplit(url)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    return f"{host}{parts.path.rstrip('/').removesuffix('/v1')}"


def _looks_secret(value: str) -> bool:
    """Masking a word, a number or a path would mangle text that only happens to hold it."""
    mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    plain = re.fullmatch(r"[\d.]+|[/~.$][\w/.{}-]*|\w+://[^@]*", value)
    return len(value) >= (8 if mixed else 16) and not plain


def _pairs(items: list[Any] | tuple[Any, ...]) -> Iterator[tuple[Any, Any]]:
    return zip([None, *items], items, strict=False)


def _is_named_by(option: Any, value: Any) -> bool:
    """For a command's arguments, as in ["--token", "..."]."""
    named = isinstance(option, str) and option.startswith("--") and is_secret_header(option)
    return named and isinstance(value, str) and _looks_secret(value)
