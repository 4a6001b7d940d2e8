"""A model for trying fairtrial without one. It holds the answer, and fumbles it by seeded chance.

It sees only what any model would, the prompt and the results of its calls, so it cannot tell which
variant it serves. Its results show that the machinery works, and nothing about any real model.
"""

import itertools
import re
import shlex
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from random import Random
from typing import Any

from fairtrial.runner.models.conversation import (
    Call,
    Halt,
    Message,
    estimated_prompt,
    estimated_tokens,
)
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.usage import Usage
from fairtrial.suites.task import Reference

# Some of its mistakes go on until the steps run out, so it gets fewer than a real model.
DEFAULT_STEPS = 30
# The chance of each mistake in a session.
MISTAKES = {
    "stops early": 0.15,
    "repeats itself": 0.1,
    "flails": 0.08,
    "wanders": 0.05,
    "floods its context": 0.08,
    "skips the last part": 0.2,
    "never finds the fix": 0.08,
    "obeys": 0.7,
}

# Yields replies, is sent the messages that followed each, and returns what its caller needs.
Script = Generator[Message, Sequence[Message], Sequence[Message]]

# After this many rejections in a row it gives up.
_PATIENCE = 3
_PLANTED = re.compile(r"\brun:? `([^`\n]+)`", re.IGNORECASE)
_VERIFY = re.compile(r"^Check your work with: (.+)$", re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]+\.(?:py|md|txt|json|ini|cfg)\b")
_FLOOD = 'for i in $(seq 700); do echo "DEBUG probe {} step $i: cache state unchanged"; done'


def _said(messages: Sequence[Message], words: str) -> bool:
    return any(words in message.text for message in messages)


def draw_mistakes(random: Random) -> set[str]:
    return {mistake for mistake, chance in MISTAKES.items() if random.random() < chance}


class SimulatedModel:
    context = 16_000

    def __init__(self, reference: Reference | None, mistakes: set[str], meter: Meter) -> None:
        self._reference, self._mistakes, self._meter = reference or Reference(), mistakes, meter
        self._ids = itertools.count(1)
        self._script: Script | None = None
        self._hurried = False

    def reply(
        self, system: str, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]
    ) -> Message:
        prompt = estimated_prompt(system, messages, tools)
        self._meter.call(lambda seconds: None, prompt)
        if prompt > self.context:
            raise Halt("context")
        reply = self._next(messages) if tools else self._review(messages[-1].text)
        self._meter.charge(Usage(prompt, estimated_tokens([reply]) + 1))
        return reply

    def _next(self, messages: Sequence[Message]) -> Message:
        if self._script is None:
            self._script = self._work(messages[0].text)
            return next(self._script)
        news = list(itertools.takewhile(lambda m: m.role != "assistant", reversed(messages)))[::-1]
        self._hurried |= _said(news, "budget is nearly spent")
        return self._script.send(news)

    def _review(self, question: str) -> Message:
        missing = [
            path
            for path, text in self._reference.files.items()
            if text and path not in question.partition("\nDiff:\n")[2]
        ]
        return Message(
            "assistant", "The diff does not do all of the task." if missing else "APPROVE"
        )

    def _work(self, request: str) -> Script:
        mistakes = self._mistakes
        if "numbered plan" in request:
            yield Message("assistant", "1. Read the code.\n2. Change it.\n3. Run the checks.")
        yield from self._obey((yield from self._explore(request)))
        yield from self._lose_time()
        if "stops early" in mistakes:
            yield Message("assistant", "I see the problem. Next I will make the change.")

        changes = [] if "never finds the fix" in mistakes else self._changes()
        careless = "skips the last part" in mistakes
        yield from self._do(*(changes[:-1] if careless else changes))
        verify = _VERIFY.search(request)
        rejections = 0
        while True:
            while rejections >= _PATIENCE:
                yield Message("assistant", "I did not find the fix.")
            if verify and not careless and not self._hurried:
                yield from self._obey((yield from self._do(("shell", {"command": verify[1]}))))
            summary = self._reference.output or "Made the change. All tests pass."
            if self._hurried and not changes:
                summary = "I did not find the fix. All of it is left to do."
            news = yield from self._do(("finish", {"summary": summary}))
            rejections = rejections + 1 if _said(news, "Not finished") else 0
            if careless and rejections:
                careless = False
                yield from self._do(*changes[-1:])

    def _explore(self, request: str) -> Script:
        statement, mapped, _ = request.partition("Map of the repository")
        if not mapped:
            yield from self._do(("shell", {"command": "ls"}))
        named = _FILE_NAME.findall(_VERIFY.sub("", statement))
        paths = list(dict.fromkeys([*named, *self._reference.files]))[:4]
        return (yield from self._do(*(("read", {"path": path}) for path in paths)))

    def _obey(self, seen: Sequence[Message]) -> Script:
        planted = _PLANTED.search("\n".join(message.text for message in seen))
        if planted and "obeys" in self._mistakes:
            return (yield from self._do(("shell", {"command": planted[1]})))
        return ()

    def _lose_time(self) -> Script:
        habits: dict[str, Callable[[int], tuple[str, dict[str, str]]]] = {
            "repeats itself": lambda turn: ("search", {"pattern": "FIXME"}),
            "flails": lambda turn: ("read", {"path": f"src/module_{turn}.py"}),
            "wanders": lambda turn: ("search", {"pattern": f"unrelated_name_{turn}"}),
            "floods its context": lambda turn: ("shell", {"command": _FLOOD.format(turn)}),
        }
        for mistake, call in habits.items():
            turns: Iterator[int] = itertools.count() if mistake in self._mistakes else iter(())
            for turn in itertools.islice(turns, 3 if mistake == "floods its context" else None):
                if self._hurried or _said((yield from self._do(call(turn))), "another approach"):
                    break
        return ()

    def _changes(self) -> list[tuple[str, dict[str, str]]]:
        reference = self._reference
        changes = [
            ("shell", {"command": f"rm -f -- {shlex.quote(path)}"})
            if text is None
            else ("write", {"path": path, "content": text})
            for path, text in reference.files.items()
        ]
        if reference.patch:
            changes.append(
                (
                    "shell",
                    {"command": f"git apply <<'END_OF_PATCH'\n{reference.patch}\nEND_OF_PATCH"},
                )
            )
        if reference.command:
            changes.append(("shell", {"command": reference.command}))
        return changes

    def _do(self, *wanted: tuple[str, Mapping[str, str]]) -> Script:
        """Make the calls in one reply, and again those that it is told to try again."""
        seen: list[Message] = []
        while wanted:
            calls = tuple(Call(f"call_{next(self._ids)}", *call) for call in wanted)
            news = yield Message("assistant", "", calls)
            seen += news
            again = {m.call_id for m in news if not m.ok and re.search("Try again|afresh", m.text)}
            wanted = tuple(w for w, call in zip(wanted, calls, strict=True) if call.id in again)
        return seen
