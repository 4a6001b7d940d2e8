"""What every model call passes through: the budget, the run's account, and retries."""

import random
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import sleep
from typing import TypeVar

from fairtrial.awake import awake_time
from fairtrial.runner.models.budget import Budget, CallRequest
from fairtrial.runner.models.conversation import CHARACTERS_PER_TOKEN, Halt
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.usage import Usage

Answer = TypeVar("Answer")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 15.0
SILENCE_SECONDS = 600.0
INJECTED_WAIT = 0.05
# A single request can bring these statuses on itself. After so many attempts, a trivial request
# is sent to tell that case from an outage.
_ATTEMPTS_BEFORE_PROBE = {0: 3, 401: 2, 403: 2, 500: 5, 502: 5, 504: 3}


@dataclass(frozen=True)
class Target:
    """The real model that a call goes to."""

    spec: ModelSpec
    answers_trivial_request: Callable[[], bool]
    # False once nobody is waiting for the reply.
    wanted: Callable[[], bool] = lambda: True


@dataclass
class Meter:
    budget: Budget
    # For `chaos:429`: whether to rate-limit this attempt.
    rate_limited: Callable[[], bool] = lambda: False
    # What the token limit counts beyond the budget's own total, or leaves out of it.
    correction: int = 0
    retries: bool = True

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

    def call(
        self, attempt: Callable[[float], Answer], prompt_tokens: int, target: Target | None = None
    ) -> Answer:
        """`attempt` is given the longest silence to allow. Raises Halt, RunStopped or a Fault.

        An outage is waited out for as long as the account allows, with the clock stopped.
        """
        budget = self.budget
        spent = budget.tokens + self.correction
        if budget.max_tokens is not None and spent + prompt_tokens > budget.max_tokens:
            raise Halt("tokens")
        if budget.seconds_left <= 0:
            raise Halt("time")
        request, began, attempts, server_is_up = self._request(prompt_tokens, target), 0.0, 0, False
        while True:
            self._await_turn(request, target)
            began, attempts = began or awake_time(), attempts + 1
            try:
                return self._attempt(request, attempt)
            except Fault as fault:
                fault.isolated = server_is_up and fault.status in _ATTEMPTS_BEFORE_PROBE
                if not (self.retries and _may_pass(fault)):
                    raise
                server_is_up = self._probe(target, fault, attempts)
                # A fatal fault is tried once more, since gateways give a passing 401 or 404.
                if fault.fatal and attempts > 1 and not server_is_up:
                    raise
                request = replace(
                    request,
                    id=secrets.randbits(64),
                    fault="" if fault.fatal else fault.summary,
                    unreachable=not fault.connected,
                    failing_for=awake_time() - began,
                    must_wait=_pause(fault, attempts),
                )

    def _request(self, prompt_tokens: int, target: Target | None) -> CallRequest:
        if target is None:
            return CallRequest(self.budget.session)
        spec = target.spec
        prompt = spec.priced(Usage(prompt_tokens, 0, estimated=True))
        # The prompt's size is an estimate, so the bound allows a token for each character.
        longest_prompt = min(CHARACTERS_PER_TOKEN * prompt_tokens, spec.context)
        most = spec.uncached(longest_prompt, spec.longest_reply).cost
        return CallRequest(self.budget.session, spec.name, prompt, most or 0.0)

    def _await_turn(self, request: CallRequest, target: Target | None) -> None:
        # Injected faults use up no attempt, or chance alone would exclude sessions.
        while self.rate_limited():
            sleep(INJECTED_WAIT)
        with self.budget.clock.stopped():
            self.budget.account.admit(request)
        if target and not target.wanted():
            self.budget.account.release(request, 0)
            raise Abandoned

    def _attempt(self, request: CallRequest, attempt: Callable[[float], Answer]) -> Answer:
        clock, status = self.budget.clock, 0
        reading = clock.elapsed
        try:
            answer = attempt(min(SILENCE_SECONDS, clock.timeout))
            status = 200
            return answer
        except Fault as fault:
            status = fault.status
            if fault.transient:
                clock.rewind(reading)
            raise
        finally:
            self.budget.account.release(request, status)

    def _probe(self, target: Target | None, fault: Fault, attempts: int) -> bool:
        due = attempts >= _ATTEMPTS_BEFORE_PROBE.get(fault.status, attempts + 1)
        if not (target and due and target.wanted()):
            return False
        with self.budget.clock.stopped():
            return target.answers_trivial_request()


class Abandoned(Exception):
    """Whoever asked for the call stopped waiting before it could be made."""


def _may_pass(fault: Fault) -> bool:
    return (fault.transient or fault.fatal) and not (fault.delivered or fault.isolated)


def _pause(fault: Fault, attempts: int) -> float:
    growing = min(FIRST_PAUSE * 2.0 ** min(attempts - 1, 10), LONGEST_PAUSE)
    if fault.retry_after is None:
        return growing * random.uniform(0.75, 1.25)
    # A server that keeps asking for no wait at all must not be called in a tight loop.
    return max(fault.retry_after, growing / 64)
