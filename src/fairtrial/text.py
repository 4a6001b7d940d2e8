"""Text for messages: made safe to print, and fitted to a length."""

import re
from collections.abc import Collection
from itertools import islice

UNKNOWN = "-"
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with escape codes and other controls spelt out. Newlines and tabs stay."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    return f"${number:,.{4 if 0 < number < 0.1 else 2}f}"


def listed(names: Collection[str], most: int = 3) -> str:
    shown = list(names) if len(names) <= most + 1 else list(islice(names, most))
    if len(shown) < len(names):
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def both_ends(text: str, most: int, gap: str) -> str:
    """`gap` stands for the middle, and may hold {} for the number of characters left out."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n{gap.format(f'{len(text) - most:,}')}\n{text[-most // 2 :]}"


def last_line(text: str, most: int = 600) -> str:
    """Where a program that failed tends to say why."""
    return text.strip().rpartition("\n")[2].strip()[-most:]
