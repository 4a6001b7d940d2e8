"""All that crosses from the agent's sandbox to grading."""

from dataclasses import dataclass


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
