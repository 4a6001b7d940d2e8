"""Which guards can be switched off together, given what removing each one did."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fairtrial.runner.report.findings import Advice, GuardVerdict
from fairtrial.runner.report.phrases import p_value
from fairtrial.stats.factorial import joint_loss
from fairtrial.stats.intervals import Interval
from fairtrial.stats.paired import Verdict
from fairtrial.text import count


@dataclass(frozen=True)
class Removal:
    guard: str
    tasks: int
    verdict: Verdict
    p_holm: float
    delta: Interval | None
    # The largest loss that cannot be ruled out.
    worst_loss: float
    tokens_change: Interval | None


@dataclass(frozen=True)
class LossBudget:
    """The points that all the removals together may lose."""

    points: float
    points_per_unit: int
    # How far the errors of two removals' estimates go together.
    correlation: float
    covering: Collection[tuple[str, str]] = ()


def advise(removals: Sequence[Removal], budget: LossBudget) -> list[GuardVerdict]:
    removed: list[Removal] = []
    verdicts = {}
    for removal in sorted(removals, key=lambda each: each.worst_loss):
        advice, note = _advice(removal, removed, budget)
        removed += [removal] * (advice == "remove")
        figures = (removal.delta, removal.tokens_change)
        verdicts[removal.guard] = GuardVerdict(removal.guard, advice, note, *figures)
    return [verdicts[removal.guard] for removal in removals]


def _advice(removal: Removal, removed: list[Removal], budget: LossBudget) -> tuple[Advice, str]:
    if removal.verdict != "inconclusive":
        evidence = f"Holm p {p_value(removal.p_holm)} on {count(removal.tasks, 'task')}"
        strength = "Strong" if removal.p_holm < 0.005 else "Moderate"
        note = f"{strength} evidence that removing it is {removal.verdict} ({evidence})."
        return "KEEP" if removal.verdict == "worse" else "remove", note
    if not removal.delta or not math.isfinite(removal.worst_loss):
        return "keep?", "No evidence: too few tasks were graded with and without it."
    loss = max(0, removal.worst_loss) * budget.points_per_unit
    if loss > budget.points:
        return "keep?", f"Weak evidence: removing it could lose up to {loss:.1f} points."
    bound = f"loses at most {loss:.1f} points"
    if not removal.tokens_change or removal.tokens_change.high >= 0:
        return "keep?", f"Removing it {bound}, but is not shown to be cheaper."
    for other in removed:
        if {removal.guard, other.guard} in map(set, budget.covering):
            return "keep?", f"It covers for {other.guard}, which is removed."
    losses = [
        (-each.delta.value, each.worst_loss)
        for each in (*removed, removal)
        if each.delta and each.verdict != "better"
    ]
    together = joint_loss(losses, budget.correlation) * budget.points_per_unit
    if together > budget.points:
        return "keep?", f"Alone it {bound}, but with the other removals up to {together:.1f}."
    return "remove", f"Good evidence: removing it is cheaper, and {bound}."
