"""Does a task's statement give away the code of its reference solution?

Code is compared as runs of tokens, so line breaks, brackets and quoting do not matter. Only runs
that the patch creates count: a statement may quote the old code, or a traceback, at any length.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from fairtrial.suites.audit.hunks import Hunk, is_prose, reference_hunks
from fairtrial.suites.task import Problem

RUN = 4
# A statement leaks if it quotes this share of the fix's new tokens, or this many of a long fix's.
LEAKING_SHARE = 0.2
LEAKING_TOKENS = 12
# Mining lists under this heading what the tests demand. An agent needs that, so it is no leak.
INTERFACE_HEADING = "The change is expected to use:"

Run = tuple[str, ...]

_INTERFACE = re.compile(rf"{INTERFACE_HEADING}(?:\n- the (?:name|message|warning) `.*`)+")
_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|^~@]+")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//)(?:\s.*|$)|^\s*(?:/\*|\*/|>>> |\.\.\. ).*")
_DOCSTRING = re.compile("\"\"\"|'''")
_DECLARATION = re.compile(r"\s*(?:async |export |pub )*(?:def|class|fn|func|function|import|from) ")
_DIFF_MARK = re.compile(r"^\s*[-+](?![-+=])")


def statement_leak(problem: Problem) -> str | None:
    """The evidence that the statement holds the fix, if it does."""
    hunks = [hunk for hunk in reference_hunks(problem) if not is_prose(hunk.path)]
    text = "\n".join([problem.task.statement, *problem.task.followups])
    lines = _INTERFACE.sub("", text).splitlines()
    return _quoted_fix(hunks, lines) or _proposed_diff(hunks, lines)


def _quoted_fix(hunks: list[Hunk], statement: list[str]) -> str | None:
    said = set(_runs([t for line in statement for t in _tokens(_DIFF_MARK.sub("", line))]))
    old = {run for hunk in hunks for run in _runs([t for t, _ in _code(hunk.before)])}
    new: list[tuple[str, bool]] = []
    seams: list[tuple[str, bool]] = []
    for hunk in hunks:
        code = list(_code(hunk.after))
        kept: set[int] = set()
        quoted: set[int] = set()
        for start, run in enumerate(_runs([token for token, _ in code])):
            if run in old:
                kept.update(range(start, start + RUN))
                continue
            seams.append((code[start + RUN // 2][1], run in said))
            if run in said:
                quoted.update(range(start, start + RUN))
        added = set(hunk.marked("+"))
        new += [
            (line, index in quoted)
            for index, (_, line) in enumerate(code)
            if index not in kept and line in added
        ]
    # A statement must name a new function for tests to call it; only the body is secret.
    # A fix that only deletes or reorders has no new token, only new runs of old ones.
    fix = [entry for entry in new if not _DECLARATION.match(entry[0])] or new or seams
    given = [line.strip() for line, is_quoted in fix if is_quoted]
    if not given or len(given) < min(LEAKING_TOKENS, LEAKING_SHARE * len(fix)):
        return None
    return (
        f"the statement gives {len(given) / len(fix):.0%} of the reference's new code, "
        f"such as `{Counter(given).most_common(1)[0][0][:120]}`"
    )


def _proposed_diff(hunks: list[Hunk], statement: list[str]) -> str | None:
    """A diff against the very lines that the reference changes is a fix, however it is worded."""
    patched = {tuple(_tokens(line)) for hunk in hunks for line in hunk.before}
    for above, line in pairwise(statement):
        if _adds(line) and not _adds(above):
            anchor = tuple(_tokens(_DIFF_MARK.sub("", above)))
            if len(anchor) > 1 and anchor in patched:
                return f"the statement has a diff of the code to be fixed: `{line.strip()[:120]}`"
    return None


def _adds(line: str) -> bool:
    return line.lstrip().startswith("+") and bool(_DIFF_MARK.match(line))


def _code(lines: list[str]) -> Iterator[tuple[str, str]]:
    return ((token, line) for line in code_lines(lines) for token in _tokens(line))


def code_lines(lines: list[str]) -> Iterator[str]:
    """Leaves out comments and docstrings, which often retell the issue."""
    in_docstring = _starts_in_docstring(lines)
    for line in lines:
        quotes = len(_DOCSTRING.findall(line))
        if not in_docstring and not quotes and _COMMENT.sub("", line).strip():
            yield line
        in_docstring ^= quotes % 2 == 1


def _starts_in_docstring(lines: list[str]) -> bool:
    for above, line in pairwise(["", *lines]):
        if quotes := _DOCSTRING.search(line):
            has_text_after = bool(line[quotes.end() :].strip(" \t,)"))
            return not (has_text_after or above.rstrip().endswith(":") or "=" in line)
    return any(line.lstrip().startswith(">>> ") for line in lines)


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(_COMMENT.sub("", line))


def _runs(tokens: list[str]) -> Iterable[Run]:
    return zip(*(tokens[offset:] for offset in range(RUN)), strict=False)
