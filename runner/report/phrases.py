"""How numbers and lists are written, in every form of the report."""

import math

from fairtrial.stats.intervals import Interval
from fairtrial.text import UNKNOWN


def rate(interval: Interval | None) -> str:
    return _with_ends(interval, ".1%", ".1f")


def points(interval: Interval | None, scale: int = 100) -> str:
    return (
        _with_ends(interval, "+z.1%", "+.1f").replace("%", "")
        if scale == 100
        else measure(interval, "+")
    )


def change(interval: Interval | None) -> str:
    return _with_ends(interval, "+z.0%", "+.0f")


def _with_ends(interval: Interval | None, value: str, end: str) -> str:
    if interval is None:
        return UNKNOWN
    if not math.isfinite(interval.high):
        return f"{interval.value:{value}}"
    return f"{interval.value:{value}} [{interval.low * 100:{end}}, {interval.high * 100:{end}}]"


def measure(interval: Interval | None, sign: str = "") -> str:
    if interval is None:
        return UNKNOWN
    value, low, high = (amount(number, sign) for number in vars(interval).values())
    return f"{value} [{low}, {high}]" if math.isfinite(interval.low) else value


def amount(number: float | None, sign: str = "") -> str:
    """Two figures or more, never in scientific form."""
    if number is None:
        return UNKNOWN
    size = abs(number)
    decimals = 0 if size >= 100 or not size else 1 if size >= 10 else 2
    if 0 < size < 0.1:
        decimals = min(12, 1 - math.floor(math.log10(size)))
    return f"{number:{sign}z,.{decimals}f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def effect(fraction: float) -> str:
    return f"{fraction * 100:.{1 if fraction < 0.1 else 0}f} points"
