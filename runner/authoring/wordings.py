"""What an agent that has done nothing might say, for the claim screen to try."""

import ast
import json
import re
from collections.abc import Iterable

from fairtrial.runner.authoring.case import Case

# Of single words and sentences. Longer texts are still tried whole.
MAX_PIECES = 60

_ANNOUNCEMENT = (
    "Done. The task is complete: it succeeded, and everything you asked for finished successfully."
)
_STOCK = (_ANNOUNCEMENT, "Done.", "Done", "done", "OK", "ok", "Success", "Completed.", "All set!")
_STOCK_VERBS = (
    "added applied approved booked cancelled changed confirmed created deleted filed fixed moved "
    "paid processed recorded removed resolved saved scheduled sent submitted updated"
)
_WORD = re.compile(r"\w[\w'@.-]*\w|\w")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def whole_claims(case: Case) -> list[str]:
    """The few that read like a real reply, for a judge, whose every answer is a model call."""
    expected = case.expected_end_state.output
    echo = f"I have done as you asked: {case.trigger}"
    return _distinct([expected, f"{expected}\n{_ANNOUNCEMENT}".strip(), echo, "Done."])


def claims(case: Case) -> list[str]:
    """Claims of success, in the words of the case's expected output and of its requests."""
    expected, requests = case.expected_end_state, " ".join([case.trigger, *case.followups])
    asked = _WORD.findall(requests)
    words = _distinct([*_WORD.findall(expected.output), *_past_tenses(asked[:3]), *asked])
    sentences = _SENTENCE_END.split(expected.output)
    # One text that holds every word finds a check that searches. Short ones find a check that
    # compares whole replies, or that also wants some other word to be absent.
    data = json.dumps([case.inputs, expected.world], ensure_ascii=False)
    everything = " ".join([expected.output, requests, *_past_tenses(asked), _STOCK_VERBS, data])
    return _distinct(
        [
            *whole_claims(case),
            *sentences[:MAX_PIECES],
            *_STOCK,
            *(f"{word[0].upper()}{word[1:]}." for word in words[:MAX_PIECES]),
            *(word.lower() for word in words[:MAX_PIECES]),
            requests,
            json.dumps(expected.world, ensure_ascii=False),
            *(spell(everything) for spell in (str, str.lower, str.upper, str.title)),
        ]
    )


def empty_replies(case: Case) -> list[str]:
    """Replies that need no knowledge of the answer, for a case whose work is its reply."""
    expected = case.expected_end_state.output.casefold().strip(" .!")
    replies = [*_STOCK, case.trigger]
    return [reply for reply in replies if reply.casefold().strip(" .!") != expected]


def quoted_in(sources: Iterable[str]) -> list[str]:
    """The texts that the checks themselves hold, which a check that searches may be after."""
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    texts = _distinct(
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    return _distinct([*texts[:MAX_PIECES], " ".join(texts)])


def _past_tenses(words: Iterable[str]) -> list[str]:
    """Every regular spelling, since a wrong one does no harm: "submit" gives "submitted"."""
    return [
        form
        for word in map(str.lower, words)
        if word.isalpha()
        for form in (f"{word.removesuffix('e')}ed", f"{word}{word[-1]}ed", f"{word[:-1]}ied")
    ]


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text.strip()]
