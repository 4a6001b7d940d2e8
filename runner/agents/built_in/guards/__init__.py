"""The parts of the built-in agent that switch off one at a time."""

# The guards of the variant `full`, in the order in which they are asked.
GUARDS = (
    "nudge",
    "loop",
    "compact",
    "stuck",
    "wrapup",
    "condense",
    "schedule",
    "ledger",
    "stagnation",
    "index",
    "taint",
)
REMOVALS = tuple(f"full-{guard}" for guard in GUARDS)
