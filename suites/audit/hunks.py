"""The reference solution as hunks, whether it is given as a patch or as whole files."""

import difflib
import re
from dataclasses import dataclass

from fairtrial.suites.diffs import file_changes
from fairtrial.suites.task import Problem

# Shorter lines, such as `else:`, turn up in any code.
TELLING_LENGTH = 12

_PROSE_FILE = re.compile(r"\.(?:md|rst|txt|adoc)$|(?:^|/)(?:AUTHORS|CHANGES|CHANGELOG|NEWS)$")
_HEADER = re.compile(r"^@@ .*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    path: str
    # Each begins with its mark: a space, + or -.
    lines: tuple[str, ...]

    def marked(self, marks: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in marks]

    @property
    def before(self) -> list[str]:
        return self.marked(" -")

    @property
    def after(self) -> list[str]:
        return self.marked(" +")


def is_prose(path: str) -> bool:
    return bool(_PROSE_FILE.search(path))


def reference_hunks(problem: Problem) -> list[Hunk]:
    reference = problem.key.reference
    # An authored case's reference is the state that its statement asks for, not a secret.
    if reference is None or problem.group is not None:
        return []
    try:
        diffs = [(change.path, change.text) for change in file_changes(reference.patch)]
    except ValueError:
        return []  # A reference that is no diff leaks nothing, and the screen reports it.
    for path, text in reference.files.items():
        before, after = problem.task.files.get(path, "").splitlines(), (text or "").splitlines()
        diffs.append((path, "\n".join(difflib.unified_diff(before, after, lineterm=""))))
    return [
        Hunk(path, tuple(line or " " for line in body.splitlines() if not line.startswith("\\")))
        for path, diff in diffs
        for body in _HEADER.split(diff)[1:]
    ]


def telling_lines(hunks: list[Hunk]) -> set[str]:
    """The added lines that are long enough to recognise, and were not merely moved."""
    old = {line.strip() for hunk in hunks for line in hunk.before}
    added = {line.strip() for hunk in hunks for line in hunk.marked("+")}
    return {line for line in added - old if len(line) >= TELLING_LENGTH}
