"""Seeded random choices of tasks, so that any part of a run is a fair sample of its suite."""

import random
from collections.abc import Iterable

from fairtrial.hashing import digest


def shuffled(tasks: Iterable[str], seed: int) -> list[str]:
    order = sorted(tasks)
    random.Random(seed).shuffle(order)
    return order


def sampled(tasks: Iterable[str], size: int, seed: int) -> set[str]:
    """Each task has a fixed lottery ticket, so a larger sample keeps a smaller one's tasks."""
    return set(sorted(tasks, key=lambda task: digest([seed, task]))[:size])
