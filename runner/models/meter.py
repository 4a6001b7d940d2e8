"""What every model call passes through: the budget, the shared rate limit, and retries."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception

from fairtrial.runner.models.budget import Budget, Usage
from fairtrial.runner.models.conversation import Halt

Answer = TypeVar("Answer")

ATTEMPTS = 6
FIRST_WAIT = 0.5
LONGEST_WAIT = 300.0
SILENCE_SECONDS = 600.0
INJECTED_WAIT = 0.05

_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|request.too.large"
    r"|maximum (model|prompt) length|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


class Fault(Exception):
    """A call that brought no reply. Status 0 stands for a connection refused, cut or silent."""

    def __init__(self, status: int, body: str, retry_after: float | None = None) -> None:
        super().__init__(f"HTTP {status}: {body[:500]}" if status else body[:500])
        self.status, self.body, self.retry_after = status, body, retry_after

    @classmethod
    def reported(cls, error: object) -> "Fault":
        """An error that came inside an HTTP 200."""
        body = json.dumps({"error": error})
        return cls(400 if "invalid_" in body else 502, body)

    @property
    def too_long(self) -> bool:
        return self.status == 413 or bool(_TOO_LONG.search(self.body))

    @property
    def transient(self) -> bool:
        return (self.status in (0, 408, 409, 429) or self.status >= 500) and not self.too_long


@dataclass
class Meter:
    budget: Budget
    # For `chaos:429`: whether to rate-limit this attempt.
    rate_limited: Callable[[], bool] = lambda: False
    # A server that reports no usage must not lift the token limit, so its calls are estimated.
    unreported: int = 0

    def charge(self, usage: Usage | None, estimate: int) -> None:
        self.unreported += 0 if usage else estimate
        self.budget.charge(usage or Usage(None, None))

    def call(self, attempt: Callable[[float], Answer], prompt_tokens: int) -> Answer:
        """`attempt` is given the seconds that it may wait. Raises Halt, or the last Fault."""
        budget = self.budget
        spent = budget.tokens + self.unreported
        if budget.max_tokens is not None and spent + prompt_tokens > budget.max_tokens:
            raise Halt("tokens")
        if budget.seconds_left <= 0:
            raise Halt("time")
        started = monotonic()
        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Fault) and error.transient),
            wait=_wait,
            sleep=self._pause,
            stop=lambda state: (
                state.attempt_number == ATTEMPTS
                or state.upcoming_sleep > min(LONGEST_WAIT, budget.seconds_left)
            ),
            reraise=True,
        )
        try:
            answer: Answer = retrying(self._admitted, attempt)
        except Fault as fault:
            # Time can run out during a call that is merely slow. It is the server's failure only
            # if this one call took most of the session.
            cut_off = fault.status == 0 and budget.seconds_left <= 0
            if cut_off and monotonic() - started < budget.timeout / 2:
                raise Halt("time") from None
            raise
        return answer

    def _pause(self, seconds: float) -> None:
        with self.budget.clock.stopped():
            sleep(seconds)

    def _admitted(self, attempt: Callable[[float], Answer]) -> Answer:
        # Injected faults use up no attempt, or chance alone would exclude sessions.
        while self.rate_limited():
            sleep(INJECTED_WAIT)
        with self.budget.clock.stopped():
            self.budget.account.admit()
        if (seconds := self.budget.seconds_left) <= 0:
            raise Halt("time")
        return attempt(min(SILENCE_SECONDS, seconds))


def _wait(state: RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    if isinstance(fault, Fault) and fault.retry_after is not None:
        return fault.retry_after
    return FIRST_WAIT * 2.0 ** (state.attempt_number - 1) * random.uniform(0.75, 1.25)
