"""How many sessions a machine can carry."""

from fairtrial.runner.worker.jobs import Assignment

# Sandboxes seldom come near their memory limit, and never all at once.
_OVERCOMMIT = 4


def sessions_per_cpu(assignment: Assignment) -> int:
    """More where they mostly wait for a model."""
    return 8 if assignment.lineup.paid_models else 2


def session_slots(assignment: Assignment, cpus: float, memory: float) -> int:
    if assignment.settings.jobs:
        return assignment.settings.jobs
    by_cpus = cpus * sessions_per_cpu(assignment)
    return max(1, int(min(by_cpus, memory * _OVERCOMMIT / assignment.settings.memory)))


def prepare_slots(cpus: float, sessions: int) -> int:
    return max(1, min(int(cpus) + 1, sessions, 8))
