"""What every model call passes through: the budget, the shared rate limit, and retries."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep
from typing import TypeVar

from tenacity import RetryCallState, Retrying

from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Halt
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.usage import Usage

Answer = TypeVar("Answer")

ATTEMPTS = 6
FIRST_WAIT = 0.5
LONGEST_WAIT = 300.0
SILENCE_SECONDS = 600.0
INJECTED_WAIT = 0.05


@dataclass
class Meter:
    budget: Budget
    # For `chaos:429`: whether to rate-limit this attempt.
    rate_limited: Callable[[], bool] = lambda: False
    # What the token limit counts beyond the budget's own total, or leaves out of it.
    correction: int = 0

    def charge(self, usage: Usage) -> None:
        # A lost call is paid for, but it must not use up the agent's tokens.
        self.correction -= usage.tokens if usage.lost else 0
        self.budget.charge(usage)

    def charge_unreported(self, estimate: Usage) -> None:
        """The row's counts stay unknown, and the estimate counts toward the limits."""
        self.correction += estimate.tokens
        self.budget.charge(Usage(None, None, side=estimate.side))
        unseen = Usage(None, None, cost=estimate.cost, estimated=True)
        self.budget.account.charge(self.budget.session, unseen)

    def call(self, attempt: Callable[[float], Answer], prompt_tokens: int) -> Answer:
        """`attempt` is given the seconds that it may wait. Raises Halt, or the last Fault."""
        budget = self.budget
        spent = budget.tokens + self.correction
        if budget.max_tokens is not None and spent + prompt_tokens > budget.max_tokens:
            raise Halt("tokens")
        if budget.seconds_left <= 0:
            raise Halt("time")
        started = monotonic()
        retrying = Retrying(
            retry=_worth_repeating,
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


def _worth_repeating(state: RetryCallState) -> bool:
    """A fatal fault is tried once more, since gateways give a passing 401 or 404."""
    fault = state.outcome and state.outcome.exception()
    if not isinstance(fault, Fault) or fault.delivered:
        return False
    return fault.transient or (fault.fatal and state.attempt_number == 1)


def _wait(state: RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    if isinstance(fault, Fault) and fault.retry_after is not None:
        return fault.retry_after
    return FIRST_WAIT * 2.0 ** (state.attempt_number - 1) * random.uniform(0.75, 1.25)
