"""The tests inside a Rust source file, told apart from its code."""

import re
from dataclasses import dataclass

# Comments, strings and characters, in which a brace means nothing.
_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*+"?"""
    r"|'(?:[^'\\]|\\.[^'\n]{0,8})'",
    re.DOTALL,
)
_TEST_ATTRIBUTE = re.compile(r"#\[\s*(cfg\s*\(\s*(all\s*\(\s*)?test\b|(\w+::)*test\s*[\](])")
_DECLARATION = re.compile(r"\]\s*(?:pub\s*(?:\([^()]*\)\s*)?)?(?:async\s+)?(mod|fn)\s+(\w+)")
_INNER_ATTRIBUTE = re.compile(r"\s*#!\[")


@dataclass(frozen=True)
class _Item:
    text: str
    # Such as `mod tests`, if the item is a test or a module of tests.
    test_name: str | None = None


def tests_in(source: str) -> dict[str, str]:
    """The text of each test module and test function at the file's top level, by its name."""
    found: dict[str, str] = {}
    for item in _items(source):
        if item.test_name:
            found[item.test_name] = found.get(item.test_name, "") + item.text
    return found


def with_tests(source: str, tests: dict[str, str], *, keep_others: bool = False) -> str:
    """The source with these tests in place of its own. Those that it lacked go at its end."""
    waiting, parts = dict(tests), []
    *items, tail = _items(source)
    for item in items:
        if item.test_name in tests:
            parts.append(waiting.pop(item.test_name or "", ""))
        elif keep_others or not item.test_name:
            parts.append(item.text)
    return "".join([*parts, *waiting.values(), tail.text])


def _items(source: str) -> list[_Item]:
    """Each item with the space and comments before it, and last whatever follows them all."""
    code = _LITERAL.sub(lambda literal: " " * len(literal[0]), source)
    items, start, depth, body = [], 0, 0, None
    for token in re.finditer(r"[][{}();]", code):
        if token[0] == "{" and not depth and body is None:
            body = token.start()
        depth += (token[0] in "[{(") - (token[0] in ")}]")
        ends = token[0] in ";}" or (token[0] == "]" and _INNER_ATTRIBUTE.match(code, start))
        if ends and not depth:
            head = code[start : body or token.end()]
            declared = _TEST_ATTRIBUTE.search(head) and _DECLARATION.search(head)
            name = f"{declared[1]} {declared[2]}" if declared else None
            items.append(_Item(source[start : token.end()], name))
            start, body = token.end(), None
    return [*items, _Item(source[start:])]
