"""All that crosses from the agent's sandbox to grading."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Evidence:
    patch: bytes
    # The agent's closing message.
    output: str = ""
    # What the key's `observe` command printed before and after the agent.
    start: bytes = b""
    end: bytes = b""
    # What the capture left out, for the record.
    notes: tuple[str, ...] = ()


def stored_evidence(patch: bytes, trace: Sequence[dict[str, Any]]) -> Evidence:
    """What a session handed to grading, from what a run's folder keeps of it."""
    last = {event["kind"]: event for event in trace}
    end = last.get("end", {})
    evidence = Evidence(patch, end.get("text", ""), notes=tuple(end.get("notes", ())))
    if world := last.get("world"):
        start, end = (world[name].encode(errors="surrogateescape") for name in ("start", "end"))
        return dataclasses.replace(evidence, start=start, end=end)
    return evidence
