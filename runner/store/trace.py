"""The record of what happens in a session.

Each event is a JSON object with a `kind` and `at`, its seconds into the session:

    task    text                          the statement, or a follow-up
    model   text, calls, tokens           one reply; calls are {name, arguments}
            finish, used                  of a real model: why it ended; the model and settings
    tool    name, arguments, output, ok   a shell command is name "shell", {"command": ...}
    guard   name, text                    a guard or the gate acted
    output  text, status                  what an outside agent printed
    file    name, text                    a file that an outside agent's `keep` names
    grant   hosts                         what the agent may reach, if anything
    network host, url, refused            a host that it tried; url and refused may be missing
    world   start, end                    what the key's `observe` command printed
    end     stop, text, notes, usage      why the agent ended, its closing message, and each call

A trace from another tool may also have `system` and `unreadable` events, each with a text, and a
`usage` on each reply.
"""

import time
from collections import Counter
from typing import Any


class Trace:
    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        # How often each guard fired.
        self.guards: Counter[str] = Counter()
        self._started = time.monotonic()

    def record(self, kind: str, **fields: Any) -> None:
        at = round(time.monotonic() - self._started, 3)
        self.events.append({"kind": kind, "at": at, **fields})

    def record_guard(self, name: str, text: str) -> None:
        self.guards[name] += 1
        self.record("guard", name=name, text=text)
