"""Does a task's starting tree hold the reference change already?"""

from collections.abc import Callable
from itertools import groupby

from fairtrial.suites.audit.hunks import Hunk, reference_hunks, telling_lines
from fairtrial.suites.task import Problem

# Fewer characters of new code than this may appear in another file by chance.
COPY_LENGTH = 40


def tree_leak(problem: Problem, read: Callable[[str], str | None]) -> str | None:
    """Evidence that the tree holds the change. `read` gives a file's text, or None if absent."""
    hunks = [hunk for hunk in reference_hunks(problem) if _text(hunk.before) != _text(hunk.after)]
    present = []
    for path, group in groupby(hunks, key=lambda hunk: hunk.path):
        if (content := read(path)) is not None:
            text = _text(content.splitlines())
            present += [hunk for hunk in group if _is_applied(hunk, text)]
    if not present:
        return None
    extent = "" if len(present) == len(hunks) else f"{len(present)} of {len(hunks)} hunks of "
    return f"the starting tree already has {extent}the reference change, in {present[0].path}"


def files_leak(problem: Problem) -> str | None:
    """The same for a task that lists its files, where a stray copy of the fix is also found."""
    files, reference = problem.task.files, problem.key.reference
    if reference is None or problem.group is not None:
        return None
    if reference.files and all(files.get(path) == text for path, text in reference.files.items()):
        return f"the starting tree already has the reference change, in {min(reference.files)}"
    hunks = reference_hunks(problem)
    lines, changed = telling_lines(hunks), {hunk.path for hunk in hunks}
    for path, text in files.items() if sum(map(len, lines)) >= COPY_LENGTH else ():
        if path not in changed and all(line in text for line in lines):
            return f"the starting tree has the reference's new code in {path}"
    return tree_leak(problem, files.get) if reference.patch else None


def _is_applied(hunk: Hunk, text: str) -> bool:
    before, after = _text(hunk.before), _text(hunk.after)
    if before in text:
        # Lines added at a file's edge leave the old text whole.
        return before in after and after in text
    # The context may have drifted, so the added lines alone are enough if they are telling.
    lines = telling_lines([hunk])
    return after in text or (bool(lines) and all(f"\n{line}\n" in text for line in lines))


def _text(lines: list[str]) -> str:
    return "\n" + "".join(f"{stripped}\n" for line in lines if (stripped := line.strip()))
