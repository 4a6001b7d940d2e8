"""Keeps credentials out of stored files and messages."""

import re
from urllib.parse import urlsplit

MASK = "[secret]"
_USER_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?:\w*KEY|\w*TOKEN|SECRET\w*|PASS(?:WORD|WD)?|CREDENTIALS?)(?:$|_)"
)


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def is_secret_header(name: str) -> bool:
    return is_secret_name(name.replace("-", "_")) or bool(re.search("(?i)auth|cookie", name))


def without_credentials(text: str) -> str:
    return _USER_IN_ADDRESS.sub("", text)


def masked(text: str) -> str:
    """Like `without_credentials`, but leaves a mark where each one stood."""
    return _USER_IN_ADDRESS.sub(f"{MASK}@", text)


def server_name(url: str) -> str:
    """A server's host and path. Its port, credentials and API version do not identify it."""
    parts = urlsplit(url)
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
    return f"{host}{parts.path.rstrip('/').removesuffix('/v1')}"
