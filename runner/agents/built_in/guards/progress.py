"""Guards that keep a session moving."""

from fairtrial.runner.agents.built_in.guards.hooks import Guard
from fairtrial.runner.agents.built_in.tools import EDITS
from fairtrial.runner.models.conversation import Call, Result


class Nudge(Guard):
    MOST_IN_A_ROW = 3
    in_a_row = 0

    def on_silence(self) -> str | None:
        self.in_a_row += 1
        if self.in_a_row > self.MOST_IN_A_ROW:
            return None
        return self.fire("You called no tool. Carry on with the task, or call `finish`.")

    def on_call(self, call: Call) -> Call:
        self.in_a_row = 0
        return call


class LoopBreaker(Guard):
    """Blocks a call that gave the same result twice, until something new has happened."""

    def on_request(self) -> None:
        self.results: dict[str, Result] = {}
        self.repeated: set[str] = set()

    def before_call(self, call: Call) -> str | None:
        if call.signature not in self.repeated:
            return None
        return self.fire(
            f"Blocked: this {call.name} call gave the same result twice. Take another approach."
        )

    def after_call(self, call: Call, result: Result) -> Result:
        signature = call.signature
        if call.name == "finish" or signature in self.repeated or not result.ran:
            return result
        if self.results.get(signature) == result:
            self.repeated.add(signature)
            return result
        if call.name == "shell" or (call.name in EDITS and result.ok):
            self.repeated.clear()  # The workspace may have changed, and old results with it.
        self.results[signature] = result
        return result


class Stuck(Guard):
    STREAK = 4
    failures = 0

    def after_call(self, call: Call, result: Result) -> Result:
        self.failures = 0 if result.ok else self.failures + 1
        return result

    def before_step(self) -> str | None:
        if self.failures < self.STREAK:
            return None
        failures, self.failures = self.failures, 0
        return self.fire(
            f"Your last {failures} calls failed. Work out why, then take another approach."
        )


class WrapUp(Guard):
    LAST_STEPS = 3
    LAST_SHARE = 0.15
    asked = False

    def before_step(self) -> str | None:
        budget = self.session.budget
        # Each call costs at least as much as the one before, so look three calls ahead.
        ahead = self.LAST_STEPS * budget.usages[-1].tokens if budget.usages else 0
        near = (
            budget.max_steps - budget.steps <= self.LAST_STEPS
            or budget.seconds_left < self.LAST_SHARE * budget.timeout
            or (budget.max_tokens is not None and budget.tokens + ahead >= budget.max_tokens)
        )
        if self.asked or not near or not budget.steps:
            return None
        self.asked = True
        return self.fire(
            "Your budget is nearly spent. Complete the change in hand, then call `finish` with a "
            "report of what is done and what is left."
        )


class Stagnation(Guard):
    """After some steps without an edit, checks whether a command has changed a file instead."""

    STEPS = 6
    FINGERPRINT = (
        r"find . \( -name .git -o -name __pycache__ -o -name '.*_cache' \) -prune"
        r" -o -type f -printf '%p %s %T@\n' | cksum"
    )
    idle = 0
    fingerprint: Result | None = None

    def after_call(self, call: Call, result: Result) -> Result:
        if call.name in EDITS and result.ok:
            self.idle, self.fingerprint = 0, None
        return result

    def before_step(self) -> str | None:
        self.idle += 1
        if self.idle % self.STEPS:
            return None
        before, self.fingerprint = self.fingerprint, self.session.bench.shell(self.FINGERPRINT)
        if before != self.fingerprint:
            return None
        return self.fire(
            f"No file has changed in {self.STEPS} steps or more. If you know enough, make the "
            "change; if not, take another approach."
        )


class ParallelReads(Guard):
    def together(self, batch: list[Call], call: Call) -> bool:
        if len(batch) == 1:
            self.fire("Ran read-only calls together.")
        return True
