"""The first Ctrl-C or SIGTERM asks a run to drain, and only the second one ends it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def first_signal_calls(drain: Callable[[], None]) -> Iterator[None]:
    """Only signals that would raise KeyboardInterrupt are taken over, so a host's own stay."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    numbers = [each for each in numbers if signal.getsignal(each) is signal.default_int_handler]

    def handle_with(handler: Callable[..., object]) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def first(*_: object) -> None:
        handle_with(signal.default_int_handler)
        drain()

    handle_with(first)
    try:
        yield
    finally:
        handle_with(signal.default_int_handler)
