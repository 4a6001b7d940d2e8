"""What a row says of its session's model calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from fairtrial.runner.models.usage import Usage

# Counted beside the finish reasons: a call that was billed, and timed out or broke off.
LOST = "lost"


def model_use(events: Sequence[Mapping[str, Any]], usages: Sequence[Usage]) -> dict[str, Any]:
    replies = [event for event in events if event["kind"] == "model" and "used" in event]
    reasons = [reply["finish"] for reply in replies] + [LOST for usage in usages if usage.lost]
    return {
        "finish_reasons": Counter(reasons),
        "model_calls": Counter(described(reply["used"]) for reply in replies),
    }


def described(used: Mapping[str, str | float]) -> str:
    """Leaves out `max_reply`, which the proxy lowers from call to call as tokens run out."""
    settings = sorted(used.keys() - {"model", "max_reply"})
    return " ".join([str(used["model"]), *(f"{name}={used[name]}" for name in settings)])
