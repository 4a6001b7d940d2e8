"""What each design would cost for the difference that the user wants to detect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fairtrial.runner.agents.built_in.guards import REMOVALS
from fairtrial.runner.driver.baseline_from import tasks_to_rerun
from fairtrial.stats.factorial import MAX_FACTORS
from fairtrial.stats.session_counts import Goal, RunSize, factorial_size, fixed_size, stopping_size
from fairtrial.text import count, dollars


@dataclass(frozen=True)
class SessionPrice:
    dollars: float
    basis: str


def as_factors(variants: Sequence[str]) -> list[str]:
    """The factors that test the same changes, if each variant is the first with one change."""
    baseline, *others = variants
    if baseline == "full" and set(others) == set(REMOVALS):
        return ["guards"]
    changes = [name.removeprefix(f"{baseline}+") for name in others]
    kinds = {change.partition(":")[0] for change in changes}
    # Two values of one setting, such as two models, cannot be on together.
    independent = len(kinds) == len(changes) or kinds <= {"file", "without", "skill", "mcp"}
    single = all(own != name and "+" not in own for own, name in zip(changes, others, strict=True))
    return changes if single and independent and 1 < len(changes) <= MAX_FACTORS else []


def design_costs(
    goal: Goal, factors: Sequence[str], has_stored_baseline: bool, price: SessionPrice | None
) -> Iterator[str]:
    sizes = {
        "a fixed run": (fixed_size(goal), ""),
        "stopping early": (stopping_size(goal), " --stop-early"),
    }
    stored = [(_with_stored_baseline(size), option) for size, option in sizes.values() if size]
    if factors:
        sizes["a factorial run"] = factorial_size(goal), f" --factors {','.join(factors)}"
    available = [name for name, (size, _) in sizes.items() if size]
    if stored:
        least, option = min(stored, key=lambda each: each[0].expected)
        sizes["a stored baseline"] = least, f"{option} --baseline-from RUN"
        available += ["a stored baseline"] * has_stored_baseline
    if not available:
        yield "No design can find that on this suite: it needs more tasks."
        return
    yield "What each design takes, on average, if the differences are that size:"
    for name, (size, option) in sizes.items():
        yield f"- {name}: {_described(size, option, goal, price)}"
    expected_sessions = {name: size.expected for name, (size, _) in sizes.items() if size}
    yield f"Cheapest: {min(available, key=expected_sessions.__getitem__)}."
    if price:
        yield f"A session is priced at {dollars(price.dollars)}, {price.basis}."


def _with_stored_baseline(size: RunSize) -> RunSize:
    check = tasks_to_rerun(size.tasks) * size.trials
    most, expected = size.most - size.tasks * size.trials, size.expected - size.of_baseline
    return replace(size, most=most + check, expected=expected + check)


def _described(size: RunSize | None, option: str, goal: Goal, price: SessionPrice | None) -> str:
    if not size:
        return "the suite is too small"
    most = f" (at most {size.most:,})" * (size.most > size.expected)
    cost = f", {dollars(size.expected * price.dollars)}" if price else ""
    sample = f"--sample {size.tasks} " * (size.tasks < goal.suite_size)
    sessions = count(size.expected, "session")
    return f"{sample}--trials {size.trials}{option} takes {sessions}{most}{cost}"
