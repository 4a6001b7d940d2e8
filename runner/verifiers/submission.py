"""All that crosses from the agent's sandbox to grading."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.store.trace import Trace


@dataclass(frozen=True)
class Submission:
    patch: bytes = b""
    # The agent's closing message.
    output: str = ""
    # What the verifier observed in the sandbox before and after the agent.
    start: bytes = b""
    end: bytes = b""
    # Anything else that the verifier collected, such as an archive of files or a reward.
    collected: bytes = b""
    # What was left out of the patch, for the record.
    notes: tuple[str, ...] = ()
    # Why nothing could be collected, if the agent destroyed its workspace.
    wrecked: str | None = None

    def record(self, trace: Trace, **ending: Any) -> None:
        """Ends the trace with the parts that have no file of their own in a run's folder."""
        if self.start or self.end:
            start, end = (each.decode(errors="surrogateescape") for each in (self.start, self.end))
            trace.record("world", start=start, end=end)
        wrecked = {"wrecked": self.wrecked} if self.wrecked else {}
        trace.record("end", text=self.output, notes=self.notes, **wrecked, **ending)


def stored_submission(
    run: RunFolder, key: SessionKey, trace: Sequence[dict[str, Any]]
) -> Submission:
    last = {event["kind"]: event for event in trace}
    ending, world = last.get("end", {}), last.get("world", {})
    start, end = (world.get(name, "").encode(errors="surrogateescape") for name in ("start", "end"))
    notes, wrecked = tuple(ending.get("notes", ())), ending.get("wrecked")
    return Submission(
        run.patch(key), ending.get("text", ""), start, end, run.collected(key), notes, wrecked
    )
