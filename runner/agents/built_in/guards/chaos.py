"""Injected faults. Their pattern depends on the seed, the task and the trial alone."""

from dataclasses import replace
from functools import cached_property
from random import Random
from time import sleep

from fairtrial.runner.agents.built_in.guards.hooks import Guard, session_random
from fairtrial.runner.agents.protocol import Briefing
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Call

RATE_LIMITS = "chaos:429"


class RateLimits:
    """Says which model calls to answer with a 429. It acts below the loop, and in the proxy."""

    def __init__(self, briefing: Briefing, budget: Budget) -> None:
        self.trace, self.random = briefing.trace, session_random(briefing.seed, budget, RATE_LIMITS)

    def __call__(self) -> bool:
        if struck := self.random.random() < 0.3:
            self.trace.record_guard(RATE_LIMITS, "The model call was rate-limited.")
        return struck


class _Chaos(Guard):
    @cached_property
    def random(self) -> Random:
        return session_random(self.session.seed, self.session.budget, self.name)


class FailingTools(_Chaos):
    def before_call(self, call: Call) -> str | None:
        if call.name != "finish" and self.random.random() < 0.25:
            return self.fire("The tool is unavailable for the moment. Try again.")
        return None


class BrokenArguments(_Chaos):
    def on_call(self, call: Call) -> Call:
        if self.random.random() >= 0.3:
            return call
        self.fire(f"Broke the JSON of a {call.name} call.")
        return replace(call, arguments=None)


class SlowTools(Guard):
    SECONDS = 0.4

    def before_call(self, call: Call) -> None:
        self.fire(f"Delayed a {call.name} call.")
        sleep(self.SECONDS)
