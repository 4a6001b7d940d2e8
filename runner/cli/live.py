"""A run's progress on standard error: a live bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from fairtrial.credentials import without_secrets
from fairtrial.errors import InputError
from fairtrial.runner.cli.terminal import warn
from fairtrial.runner.driver.progress import Progress, Watcher
from fairtrial.text import count, dollars, printable

PLAIN_LINE_SECONDS = 15.0


class LiveView(Watcher):
    def __init__(
        self, console: Console | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._console, self._clock = console or Console(stderr=True), clock
        self._started = self._last_line = clock()
        self._progress = Progress(planned=0)
        self._live = Live(
            console=self._console,
            get_renderable=self._picture,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def update(self, progress: Progress) -> None:
        if not self._progress.planned:
            self._started = self._last_line = self._clock()
            if self._console.is_interactive:
                self._live.start()
        self._progress = progress
        if not self._live.is_started and self._clock() - self._last_line >= PLAIN_LINE_SECONDS:
            self._last_line = self._clock()
            self.say("; ".join(filter(None, self._lines())))

    def say(self, message: str) -> None:
        if self._console.file is sys.stderr and not self._live.is_started:
            warn(message)
            return
        with suppress(OSError):
            self._console.print(Text(printable(without_secrets(message))), soft_wrap=True)

    def show(self, plan: str) -> None:
        self.say(plan)

    def ask_consent(self) -> None:
        if not sys.stdin.isatty():
            raise InputError("this calls a real model; with no terminal to ask on, pass --yes")
        if not typer.confirm("Go ahead?", err=True):
            raise InputError("nothing was run")

    @property
    def _done(self) -> int:
        return self._progress.passed + self._progress.failed + self._progress.excluded

    def _picture(self) -> Group:
        bar = ProgressBar(total=self._progress.planned or None, completed=self._done, width=60)
        return Group(*map(Text, filter(None, self._lines())), bar)

    def _lines(self) -> tuple[str, str]:
        now, done = self._progress, self._done
        activity = [
            now.waiting_for and f"waiting for {now.waiting_for}",
            now.preparing and f"preparing {count(now.preparing, 'image')}",
            now.tokens and count(now.tokens, "token"),
            now.cost and dollars(now.cost),
        ]
        if now.resumed < done < now.planned:
            pace = (self._clock() - self._started) / (done - now.resumed)
            activity.append(f"about {timedelta(seconds=round(pace * (now.planned - done)))} left")
        return (
            f"{done:,}/{now.planned:,} sessions: {now.passed:,} passed, {now.failed:,} failed, "
            f"{now.excluded:,} excluded, {now.running:,} running",
            ", ".join(str(part) for part in activity if part),
        )
