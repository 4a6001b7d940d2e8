"""Wrong versions of a reference solution, which tests that are worth having would fail."""

import ast
import difflib
import io
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from unidiff import PatchSet

from fairtrial.suites.audit.hunks import Hunk, is_prose
from fairtrial.suites.audit.statement import code_lines
from fairtrial.suites.diffs import file_changes
from fairtrial.suites.task import Problem, Reference

_PYTHON_CONDITION = re.compile(r"(\s*(?:el)?if )[^#]+(:\s*(?:#.*)?)")
_BRACED_CONDITION = re.compile(
    r"(\s*(?:\} *)?(?:else )?if )(?!let )(?:(\()[^;]+(\))|[^;]+)( \{\s*)"
)
_BRACED_STATEMENT = re.compile(r"\s*[\w.*\[\]]+(?:\(.*\)| [-+|]?= .*[\w)\]\"']|\+\+|--);?\s*")
_REMOVABLE = (ast.Assign, ast.AugAssign, ast.Delete, ast.Raise, ast.Return, ast.Break, ast.Continue)
_DOCSTRING_MARKUP = re.compile(r"(?m)^\s*(?::(?:param|returns?|raises)\b|\.\. [\w-]+::)")
_NO_NEWLINE = "\\ No newline at end of file"


@dataclass(frozen=True)
class WrongVersion:
    how: str
    # From the reference to this version.
    diff: str
    solution: Reference


@dataclass(frozen=True)
class _PatchPiece:
    """A hunk, or a whole change that has none, such as a rename."""

    header: str
    hunk: Hunk
    # The number of the file's lines that come before the hunk.
    offset: int = 0


class EditableReference:
    def __init__(self, problem: Problem) -> None:
        self._reference = reference = problem.key.reference or Reference()
        whole_files = (_diff(p, problem.task.files.get(p), t) for p, t in reference.files.items())
        patch = "" if problem.group else reference.patch + "".join(whole_files)
        try:
            self._parts = list(_parts(patch))
        except ValueError:
            self._parts = []  # It is a malformed diff, which applies only with fuzz.
        self.patch = _rendered(self._parts)

    def wrong_versions(self) -> list[WrongVersion]:
        """Takes the kinds in turn, so that the first few are varied. The order is repeatable."""
        kinds = [list(kind) for kind in (self._dropped(), self._forced(), self._removed())]
        for kind in kinds:
            random.Random(self.patch).shuffle(kind)
        return [each for turn in zip_longest(*kinds) for each in turn if each]

    def edited(self, how: str, old: str, new: str) -> WrongVersion | None:
        """With `new` in place of the added lines `old`, or None if the reference adds no such."""
        wanted = tuple(f"+{line}" for line in old.splitlines())
        for index, hunk in self._code_hunks():
            for at in range(len(hunk.lines)):
                if wanted and old != new and hunk.lines[at : at + len(wanted)] == wanted:
                    return self._replaced(how, index, at, len(wanted), new.splitlines())
        return None

    def _code_hunks(self) -> Iterator[tuple[int, Hunk]]:
        for index, part in enumerate(self._parts):
            text = "\n".join(part.hunk.after)
            # A hunk in the middle of a long docstring shows neither of its quotes.
            in_docstring = '"""' not in text and _DOCSTRING_MARKUP.search(text)
            if not (in_docstring or is_prose(part.hunk.path)):
                yield index, part.hunk

    def _dropped(self) -> Iterator[WrongVersion]:
        changing = [(i, h) for i, h in self._code_hunks() if _code(h.before) != _code(h.after)]
        # Without its only hunk the reference does nothing, which the screen has tried.
        for index, hunk in changing if len(changing) > 1 else ():
            undone = [{"+": "-", "-": "+"}.get(line[0], line[0]) + line[1:] for line in hunk.lines]
            yield self._version("a hunk dropped", index, undone, [])

    def _forced(self) -> Iterator[WrongVersion]:
        for index, at, line, hunk in self._added_lines():
            is_python = hunk.path.endswith(".py")
            if found := (_PYTHON_CONDITION if is_python else _BRACED_CONDITION).fullmatch(line):
                parts = found.groups("")
                start, end = "".join(parts[: len(parts) // 2]), "".join(parts[len(parts) // 2 :])
                for value in ("True", "False") if is_python else ("true", "false"):
                    yield self._replaced("a condition forced", index, at, 1, [start + value + end])

    def _removed(self) -> Iterator[WrongVersion]:
        for index, at, line, hunk in self._added_lines():
            above = _code(Hunk(hunk.path, hunk.lines[:at]).after) or [""]
            if above[-1].endswith((*"([,\\=+-*/|&.", " and", " or")):
                continue
            if hunk.path.endswith(".py") and _is_python_statement(line.strip()):
                indent = line.removesuffix(line.lstrip())
                yield self._replaced("a statement removed", index, at, 1, [f"{indent}pass"])
            elif not hunk.path.endswith(".py") and _BRACED_STATEMENT.fullmatch(line):
                yield self._replaced("a statement removed", index, at, 1, [""])

    def _added_lines(self) -> Iterator[tuple[int, int, str, Hunk]]:
        for index, hunk in self._code_hunks():
            code = set(code_lines(hunk.after))
            for at, line in enumerate(hunk.lines):
                if line[0] == "+" and line[1:] in code:
                    yield index, at, line[1:], hunk

    def _replaced(self, how: str, index: int, at: int, count: int, new: list[str]) -> WrongVersion:
        part, added = self._parts[index], [f"+{line}" for line in new]
        lines = part.hunk.lines
        hunk = Hunk(part.hunk.path, (*lines[:at], *added, *lines[at + count :]))
        shown = [f"-{line[1:]}" for line in lines[at : at + count]] + added
        return self._version(how, index, shown, [replace(part, hunk=hunk)])

    def _version(
        self, how: str, index: int, shown: list[str], new: list[_PatchPiece]
    ) -> WrongVersion:
        patch = _rendered([*self._parts[:index], *new, *self._parts[index + 1 :]])
        solution = self._reference.model_copy(update={"patch": patch, "files": {}})
        return WrongVersion(how, "\n".join([self._parts[index].hunk.path, *shown]), solution)


def _code(lines: list[str]) -> list[str]:
    return [line.rstrip() for line in code_lines(lines)]


def _is_python_statement(text: str) -> bool:
    try:
        [node] = ast.parse(text).body
    except (SyntaxError, ValueError):
        return False
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return (is_call or isinstance(node, _REMOVABLE)) and not text.endswith(",")


def _diff(path: str, old: str | None, new: str | None) -> str:
    before, after = (io.StringIO(text or "", newline="\n").readlines() for text in (old, new))
    names = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    lines = difflib.unified_diff(before, after, *names)
    return "".join(line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}\n" for line in lines)


def _parts(patch: str) -> Iterator[_PatchPiece]:
    for change in file_changes(patch):
        header = re.split(r"(?m)^@@ ", change.text)[0]
        if not (hunks := PatchSet(io.StringIO(change.text, newline="\n"))[0]):
            yield _PatchPiece(header, Hunk(change.path, ()))
        for hunk in hunks:
            lines = tuple(str(line).removesuffix("\n") for line in hunk if line.line_type)
            offset = hunk.source_start - bool(hunk.source_length)
            yield _PatchPiece(header, Hunk(change.path, lines), offset)


def _rendered(parts: list[_PatchPiece]) -> str:
    text, header, growth = [], None, 0
    for part in parts:
        if part.header != header:
            text.append(header := part.header)
            growth = 0
        if part.hunk.lines:
            old, new = len(part.hunk.before), len(part.hunk.after)
            source, target = part.offset + bool(old), part.offset + growth + bool(new)
            text.append(f"@@ -{source},{old} +{target},{new} @@\n")
            text += [f"{line}\n" for line in part.hunk.lines]
            growth += new - old
    return "".join(text)
