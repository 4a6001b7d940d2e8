"""Guards that decide what the model has in view."""

import re
from collections import Counter
from dataclasses import replace
from posixpath import dirname

from fairtrial.runner.agents.built_in.checks import runs_check
from fairtrial.runner.agents.built_in.guards.hooks import Guard
from fairtrial.runner.agents.built_in.tools import EDITS
from fairtrial.runner.models.conversation import Call, Message, Result, estimated_tokens


class Compact(Guard):
    """Shortens old outputs, then drops old steps. Each edit voids the cache, so it makes few."""

    FULL = 0.7
    RECENT_STEPS = 3
    KEPT_CHARACTERS = 200

    def before_step(self) -> None:
        usages = self.session.budget.usages
        # The provider's count of the last prompt is exact, but lacks what has been added since.
        reported = usages[-1].tokens if usages else 0
        size = max(reported, estimated_tokens(self.session.messages))
        if size > self.FULL * self.session.model.context:
            self._shrink(self.RECENT_STEPS)

    def on_overflow(self) -> bool:
        return self._shrink(1) or self._shrink(0)

    def _shrink(self, recent_steps: int) -> bool:
        messages = self.session.messages
        steps = [i for i, message in enumerate(messages) if message.role == "assistant"]
        starts = [*steps, len(messages)]
        cut = starts[max(0, len(steps) - recent_steps)]
        old = [self._shortened(message) for message in messages[:cut]]
        if old == messages[:cut]:
            requests = tuple(self.session.requests)
            old = [m for m in old if m.role == "user" and m.text.startswith(requests)]
        if old == messages[:cut]:
            return False
        before = estimated_tokens(messages)
        messages[:cut] = old
        self.fire(f"Shrank the history from about {before} tokens to {estimated_tokens(messages)}.")
        return True

    def _shortened(self, message: Message) -> Message:
        if message.role == "user":
            return message
        calls = tuple(
            replace(call, arguments={name: self._cut(v) for name, v in call.arguments.items()})
            if call.arguments
            else call
            for call in message.calls
        )
        return replace(message, text=str(self._cut(message.text)), calls=calls)

    def _cut(self, value: object) -> object:
        if isinstance(value, str) and len(value) > 2 * self.KEPT_CHARACTERS:
            return value[: self.KEPT_CHARACTERS] + " [the rest was dropped to save room]"
        return value


class Condense(Guard):
    """Trims long outputs, except those of `read` and `finish`, which the model needs whole."""

    LONG = 6000
    END = 1500
    ERROR_LINES = 15
    ERROR = re.compile(r"error|fail|exception|traceback|panic|fatal|assert", re.IGNORECASE)

    def after_call(self, call: Call, result: Result) -> Result:
        text = result.output
        if call.name in ("read", "finish") or len(text) <= self.LONG:
            return result
        middle = text[self.END : -self.END]
        errors = dict.fromkeys(filter(self.ERROR.search, middle.splitlines()))
        kept = [line[:160] for line in list(errors)[: self.ERROR_LINES]]
        note = self.fire(f"[{len(middle)} characters left out, but for lines that name errors]")
        parts = [text[: self.END], note, *kept, "[...]", text[-self.END :]]
        return replace(result, output="\n".join(parts))


class Ledger(Guard):
    """Posted again every few steps, never edited in place, so that cached prompts stay valid."""

    EVERY = 5
    ENTRIES = 12
    entries: tuple[tuple[str, str], ...] = ()

    def after_call(self, call: Call, result: Result) -> Result:
        if call.name in ("read", *EDITS) and result.ok:
            self._note("Read" if call.name == "read" else "Changed", call.text("path"))
        elif call.name == "shell" and result.ran and runs_check(command := call.text("command")):
            self._note("Checks", f"`{command[:120]}` {'passed' if result.ok else 'failed'}")
        return result

    def _note(self, heading: str, text: str) -> None:
        entry = (heading, text[:200])
        self.entries = (*(other for other in self.entries if other != entry), entry)

    def before_step(self) -> str | None:
        if not self.entries or self.session.budget.steps % self.EVERY:
            return None
        lines = ["Your record so far, latest last:"]
        for heading in ("Read", "Changed", "Checks"):
            texts = [text for kind, text in self.entries if kind == heading]
            lines.append(f"{heading}: {', '.join(texts[-self.ENTRIES :]) or 'none'}")
        record = "\n".join(lines)
        if any(message.text == record for message in self.session.messages):
            return None
        return self.fire(record)


class Index(Guard):
    LINES = 120
    LIST = "git -c core.quotePath=off ls-files -co --exclude-standard || find . -type f"

    def on_request(self) -> str | None:
        if len(self.session.requests) > 1:
            return None
        listing = self.session.bench.shell(f"{{ {self.LIST}; }} 2>/dev/null", 8 * 2**20)
        paths = sorted(path.removeprefix("./") for path in listing.output.splitlines())
        if not listing.ok or not paths:
            return None
        self.fire(f"Mapped {len(paths)} files.")
        return "\n".join(["Map of the repository:", *self._outline(paths)])

    def _outline(self, paths: list[str]) -> list[str]:
        """Every file if they fit; else the top files and the folders, as deep as fits."""
        if len(paths) <= self.LINES:
            return paths
        top = [path for path in paths if "/" not in path][: self.LINES // 3]
        for depth in (3, 2, 1):
            folders = Counter("/".join(dirname(p).split("/")[:depth]) for p in paths if "/" in p)
            if len(top) + len(folders) <= self.LINES:
                break
        lines = [*top, *(f"{folder}/ ({count} files)" for folder, count in folders.items())]
        return lines[: self.LINES]
