"""What a task's hidden tests demand that neither its statement nor its starting tree gives.

A name or a wording is demanded if the reference brings it in and the hidden tests spell it out.
"""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from unidiff import PatchSet

from fairtrial.suites.audit.hunks import Hunk, is_prose, reference_hunks
from fairtrial.suites.audit.statement import code_lines
from fairtrial.suites.diffs import file_changes
from fairtrial.suites.mirrors import Mirrors, git_in
from fairtrial.suites.task import Problem
from fairtrial.text import clipped

# Part of a message counts from this many words, since fewer coincide by chance.
MESSAGE_WORDS = 3
SHORTEST_TEXT = 6
DRAWING_LINES = 3
MAX_SEARCHES = 40

# Whether the starting tree has this text. With True, only as a whole word.
TreeSearch = Callable[[str, bool], bool]

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\b[A-Za-z_]\w{2,}")
_STRING = re.compile(r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'""")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\$?\{[^{}]*\}|\\[nrt]")
_DEFINES = r"\b(?:def|class|fn|func(?: \(.*?\))?|function|type|struct|enum|trait|const|let|var) "
_WARNING = re.compile(r"\b[A-Z]\w*Warning\b")
_EXPECTS = re.compile(r"(?i)raises|warns")
_BOX_DRAWING = re.compile("[\u239b-\u23b7\u2500-\u257f]")


@dataclass(frozen=True)
class HiddenLine:
    path: str
    number: int
    text: str


@dataclass(frozen=True)
class Demand:
    kind: Literal["name", "message", "warning", "drawing"]
    text: str
    line: HiddenLine
    # The reference's line that declares a name.
    declaration: str | None = None

    def __str__(self) -> str:
        where = f"{self.line.path}:{self.line.number}: {clipped(self.line.text.strip(), 120)}"
        return f"the tests demand the {self.kind} `{clipped(self.text, 120)}`, at {where}"


def demands(problem: Problem, search: TreeSearch | None = None) -> list[Demand]:
    """Without `search`, a repository's names are not checked: any of them could be in its tree."""
    task = problem.task
    hunks = [hunk for hunk in reference_hunks(problem) if not is_prose(hunk.path)]
    if not hunks or not (tests := list(_hidden_lines(problem))):
        return []
    said = "\n".join([task.statement, *task.followups])
    known = "\n".join([said, *task.files.values(), *(x for hunk in hunks for x in hunk.before)])
    added = [line for hunk in hunks for line in _added_code(hunk)]
    found = list(_messages(added, tests, known))
    if search or not task.repo:
        found += _names(added, tests, known)
    unique = list({each.text: each for each in reversed(found)}.values())[::-1][:MAX_SEARCHES]
    new = [each for each in unique if not (search and search(each.text, each.kind == "name"))]
    return [*new, *_warnings(added, tests, known), *_drawings(tests, known)]


def demands_at_hand(problem: Problem, mirrors: Mirrors) -> list[Demand]:
    """Searches the tree only if it is on this machine, which a prebuilt image's need not be."""
    repo, commit = problem.task.repo, problem.task.base_commit
    if repo and commit and (mirror := mirrors.at_hand(repo, commit)):
        return demands(problem, search_in(mirror, commit))
    return demands(problem)


def search_in(git_folder: Path, commit: str) -> TreeSearch:
    def search(text: str, whole_word: bool) -> bool:
        options = ["-q", "-I", "-F", *["-w"] * whole_word, "-e", text, commit, "--"]
        run = git_in(git_folder).grep(*options, with_exceptions=False, with_extended_output=True)
        return bool(run[0] == 0)

    return search


def _hidden_lines(problem: Problem) -> Iterator[HiddenLine]:
    for path, text in problem.key.hidden_files.items():
        yield from (HiddenLine(path, n, line) for n, line in enumerate(text.splitlines(), 1))
    try:
        changes = file_changes(problem.key.test_patch)
    except ValueError:
        return  # The screen reports a test patch that is no diff.
    for change in changes:
        for hunk in PatchSet(io.StringIO(change.text, newline="\n"))[0]:
            for line in hunk:
                if line.is_added and not line.value.lstrip().startswith(("#", "//")):
                    yield HiddenLine(change.path, line.target_line_no or 0, line.value.rstrip())


def _added_code(hunk: Hunk) -> list[str]:
    added = set(hunk.marked("+"))
    return [line for line in code_lines(hunk.after) if line in added]


def _strings(line: str) -> list[str]:
    return [double or single for double, single in _STRING.findall(line)]


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _messages(added: list[str], tests: list[HiddenLine], known: str) -> Iterator[Demand]:
    # The tests' words are taken as one run, since a message may be wrapped at any of them.
    words = [
        (word, line)
        for line in tests
        for text in _strings(line.text) or [line.text] * (not line.path.endswith(".py"))
        for word in _WORD.findall(text)
    ]
    matcher, known = (
        SequenceMatcher(None, b=[word for word, _ in words], autojunk=False),
        _spaced(known),
    )
    for piece in (p for line in added for text in _strings(line) for p in _PLACEHOLDER.split(text)):
        own = list(_WORD.finditer(piece))
        matcher.set_seq1([word[0] for word in own])
        start, at, size = matcher.find_longest_match()
        line, piece_is_whole = words[at][1] if size else None, size == len(own)
        if not line or not (size >= MESSAGE_WORDS or (size == 2 and piece.strip() in line.text)):
            continue
        text = (
            piece.strip()
            if piece_is_whole
            else piece[own[start].start() : own[start + size - 1].end()]
        )
        if len(text) >= SHORTEST_TEXT and _spaced(text) not in known and not _NAME.fullmatch(text):
            yield Demand("message", text, line)


def _names(added: list[str], tests: list[HiddenLine], known: str) -> Iterator[Demand]:
    code, tested = "\n".join(added), "\n".join(line.text for line in tests)
    new = set(_NAME.findall(code)) & set(_NAME.findall(tested)) - set(_NAME.findall(known))
    for name in sorted(new):
        declared = re.search(rf"(?m)^.*{_DEFINES}{name}\b.*|^.*\bdef .*\b{name}\b.*", code)
        exposed = re.search(
            rf"""(?m)^{name}\b|\.{name}\b|["'-]{name}["']|^\s+{name}\b.*[=:]""", code
        )
        # A test's own variable or helper may share its name with the reference's by chance.
        use = (
            rf"""\.{name}\b|["'-]{name}["']|[(,]\s*{name}=|\bimport .*\b{name}\b|def {name}\(self"""
        )
        if not re.search(
            rf"(?m)(?:^\s*|\bas |\bfor ){name}\b(?! ?[(.,])|{_DEFINES}{name}\b", tested
        ):
            use += rf"|\b{name}\b"
        line = next((line for line in tests if re.search(use, line.text)), None)
        if line and (declared or exposed):
            yield Demand("name", name, line, declared[0].strip() if declared else None)


def _warnings(added: list[str], tests: list[HiddenLine], known: str) -> Iterator[Demand]:
    """That a mistake raises some error can be guessed, but not that it gives a certain warning."""
    given = set(_WARNING.findall("\n".join(added)))
    for name in sorted(given - set(_WARNING.findall(known))):
        expecting = (line for line in tests if name in line.text and _EXPECTS.search(line.text))
        if line := next(expecting, None):
            yield Demand("warning", name, line)


def _drawings(tests: list[HiddenLine], known: str) -> Iterator[Demand]:
    """Output that is drawn over several lines must match to the character."""
    drawn = [line for line in tests if _BOX_DRAWING.search(line.text)]
    rows = [
        (line.text.removesuffix("\\").strip(" '\"").removesuffix("\\n").strip(), line)
        for line in drawn
    ]
    unseen = [(row, line) for row, line in rows if row not in known]
    if len(unseen) >= DRAWING_LINES:
        yield Demand("drawing", *unseen[0])
