"""Keeps credentials out of stored files and messages."""

import re


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
