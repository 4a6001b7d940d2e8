"""Makes a mined statement one from which its hidden tests can be passed."""

import re

from fairtrial.errors import TaskError
from fairtrial.suites.audit.statement import INTERFACE_HEADING
from fairtrial.suites.audit.unfair import Demand, TreeSearch, demands
from fairtrial.suites.task import Problem

_REFERENCES = re.compile(r"(?im)^[\w-]+-(?:by|id):.*|\w+://\S+|\b[a-z]+-\d+|@[\w-]+|\b\w*\d\w*\b")
_EMPTY_WORDS = re.compile(
    r"(?:(?:hot|bug)?fix|bug|issue|error|message|test|add|updat|chang|improv|minor|small|typo|wip"
    r"|clos|resolv|address|review|comment|feedback|clean|cleanup|refactor|problem|regression|cod"
    r"|edg|cas|fail|crash|broken|wrong|chor|feat|misc|ref|pr|ci|lint|thing|stuff|handl|tweak)"
    r"(?:e|s|es|ed|ing)?|an?|the|and|for|in|of|to|on|up|with|some|more|it|this|that|from|see"
)


def require_substance(problem: Problem) -> None:
    """Raises TaskError if the statement has only words that would fit any change."""
    words = re.findall(r"[^\W\d]+", _REFERENCES.sub(" ", problem.task.statement).casefold())
    if all(map(_EMPTY_WORDS.fullmatch, words)):
        first_line = problem.task.statement.partition("\n")[0]
        raise TaskError("vague", f"the statement says nothing about the problem: {first_line}")


def with_interface(problem: Problem, search: TreeSearch) -> Problem:
    """Adds what the tests demand to the statement. Raises TaskError if that cannot make it fair."""
    statement, entries = problem.task.statement, list[str]()
    # Each round searches the tree for a bounded number of demands.
    while missing := demands(problem, search):
        new = [entry for each in missing if (entry := _entry(each)) not in entries]
        if not new or any(each.kind == "drawing" for each in missing):
            raise TaskError("unfair", str(missing[-1]))
        entries += dict.fromkeys(new)
        cured = "\n".join([statement, "", INTERFACE_HEADING, *entries])
        problem = Problem(
            task=problem.task.model_copy(update={"statement": cured}), key=problem.key
        )
    return problem


def _entry(demand: Demand) -> str:
    # What follows a signature or a constant's name on its line is part of the fix.
    signature = re.match(
        r".*?\b(?:def|fn|func|function) [^{]*?(?=\s*\{|:(?: [^)]*)?$|$)", demand.declaration or ""
    )
    declared = f", as in `{signature[0]}`" if signature and demand.text in signature[0] else ""
    return f"- the {demand.kind} `{demand.text}`{declared}"
