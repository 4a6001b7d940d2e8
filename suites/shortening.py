"""Fitting text and lists of any length into a message."""

from collections.abc import Collection
from itertools import islice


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
