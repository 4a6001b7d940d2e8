"""How many sessions a machine can carry."""

from fairtrial.runner.executors.protocol import ExecutorSetup

# Sandboxes seldom come near their memory limit, and never all at once.
_OVERCOMMIT = 4


def sessions_per_cpu(setup: ExecutorSetup) -> int:
    """More where they mostly wait for a model."""
    return 8 if setup.assignment.lineup.paid_models else 2


def session_slots(setup: ExecutorSetup, cpus: float, memory: float) -> int:
    preparer, by_cpus = setup.assignment.preparer, cpus * sessions_per_cpu(setup)
    remote = preparer.backend.capabilities.remote
    by_memory = by_cpus if remote else memory * _OVERCOMMIT / preparer.limits.memory
    return setup.jobs or max(1, int(min(by_cpus, by_memory)))


def prepare_slots(cpus: float, sessions: int) -> int:
    return max(1, min(int(cpus) + 1, sessions, 8))
