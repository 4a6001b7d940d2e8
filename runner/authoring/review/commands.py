"""The three ways to review: on the page, by writing a sheet, and by reading one back."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.runner.authoring.pages import Conclusion, conclude
from fairtrial.runner.authoring.review import sheet
from fairtrial.runner.authoring.review.desk import CASES, Desk, Reviewer
from fairtrial.runner.authoring.review.server import ReviewServer
from fairtrial.runner.authoring.suite import Suite
from fairtrial.text import count
from fairtrial.threads import TICK_SECONDS

Runs = Sequence[Path | str]


def review(
    suite: Suite,
    by: str,
    runs: Runs = (),
    port: int = 0,
    on_ready: Callable[[str], object] = print,
) -> Conclusion[list[str]]:
    """Serves the page until the reviewer finishes. `on_ready` is given its address.

    The sessions to label come from `runs`, or by default from every run in the journal.
    """
    if not by.strip():
        raise InputError("--by: name the person who reviews")
    reviewer = Reviewer(suite, by, runs)
    Desk(reviewer)
    with ReviewServer(reviewer, port) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            with suppress(KeyboardInterrupt):
                on_ready(server.url)
                while not server.finished.wait(TICK_SECONDS):
                    pass
        finally:
            server.shutdown()
    return _concluded(reviewer, server.answered)


def write_sheet(
    suite: Suite, file: Path | str, runs: Runs = (), sessions: int = 40
) -> Conclusion[Path]:
    """Every case that awaits a reader, and for each judge, the `sessions` most worth a label."""
    desk = Desk(Reviewer(suite, "", runs))
    cases = len(suite.case_files) + len(suite.draft_files)
    most = {queue: cases if queue == CASES else sessions for queue in desk.queues}
    rows = sheet.write_sheet(Path(file), (i for q, n in most.items() for i in desk.waiting(q, n)))
    summary = f"wrote {file}, with {count(rows, 'row')}; answer yes or no, then "
    return conclude(suite, "review", f"{summary}`review --read-sheet {file} --by NAME`", Path(file))


def read_sheet(suite: Suite, file: Path | str, by: str, runs: Runs = ()) -> Conclusion[list[str]]:
    reviewer = Reviewer(suite, by, runs)
    return _concluded(reviewer, sheet.read_sheet(Path(file), Desk(reviewer)))


def _concluded(reviewer: Reviewer, answered: list[str]) -> Conclusion[list[str]]:
    desk = Desk(reviewer)
    cases = sum(name.startswith("case/") for name in answered)
    done = f"{count(cases, 'case')} and {count(len(answered) - cases, 'session')}"
    left = "; ".join(f"{queue}: {desk.progress(queue)}" for queue in desk.queues)
    return conclude(desk.suite, "review", f"{reviewer.name} reviewed {done}; {left}", answered)
