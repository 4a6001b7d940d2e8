"""Ways in which a Harbor task gives its answer away, for `fairtrial audit`."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from fairtrial.suites.audit.hunks import TELLING_LENGTH
from fairtrial.suites.formats.harbor.task import HarborTask

# An instruction leaks if it quotes at least this many of the solution's lines, and most of them.
_QUOTED_LINES = 3
_SECRET = re.compile(r"solve\.sh|solution\.\w+|test_[^/]*\.py|expected[^/]*")


def leaks(task: HarborTask) -> Iterator[str]:
    for step in task.steps:
        given = task.site.context.hashes | (step.workdir.hashes if step.workdir else {})
        by_hash = {content: name for name, content in given.items()}
        for bundle in filter(None, [step.solution, *step.tests]):
            for name, content in bundle.hashes.items():
                if content in by_hash and _SECRET.fullmatch(PurePosixPath(name).name):
                    yield f"the agent's environment has a copy of {name}, as {by_hash[content]}"
        script = step.solution.read("solve.sh").decode(errors="replace") if step.solution else ""
        lines = {line.strip() for line in script.splitlines() if not line.lstrip().startswith("#")}
        telling = [line for line in lines if len(line) >= TELLING_LENGTH]
        quoted = [line for line in telling if line in step.instruction]
        if len(quoted) >= _QUOTED_LINES and 2 * len(quoted) > len(telling):
            yield f"the instruction quotes {len(quoted)} of solve.sh's {len(telling)} lines"
