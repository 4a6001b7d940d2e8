"""The verify gate, and the additions that `full` leaves out."""

import shlex
from dataclasses import replace
from pathlib import Path

from fairtrial.runner.agents.built_in.guards.hooks import Guard
from fairtrial.runner.agents.built_in.prompts import built_in_prompt
from fairtrial.runner.agents.built_in.tools import EDITS, READ_ONLY
from fairtrial.runner.models.conversation import Call, Halt, Message, Result

_SCRIPTS = Path(__file__).parent.parent / "in_sandbox"


class VerifyGate(Guard):
    def before_finish(self) -> str | None:
        verify = self.session.task.verify
        if not verify or (result := self.session.bench.shell(verify, 4000)).ok:
            return None
        return self.fire(f"Not finished: `{verify}` fails.\n{result.output}")


class SyntaxCheck(Guard):
    def after_call(self, call: Call, result: Result) -> Result:
        if call.name not in EDITS or not result.ok:
            return result
        script = (_SCRIPTS / "syntax.sh").read_text()
        checked = self.session.bench.shell(
            f"set -- {shlex.quote(call.text('path'))}\n{script}", 2000
        )
        if checked.ok:
            return result
        note = self.fire(f"The file now has a syntax error:\n{checked.output}")
        return replace(result, output=f"{result.output}\n{note}")


class Review(Guard):
    """A call that sees only the task and the diff."""

    MOST = 2
    reviews = 0

    def on_request(self) -> None:
        self.reviews = 0

    def before_finish(self) -> str | None:
        if self.reviews == self.MOST:
            return None
        self.reviews += 1
        session = self.session
        diff = session.bench.shell((_SCRIPTS / "diff.sh").read_text()).output
        question = "\n\n".join(["Task:", *session.requests, "Diff:", diff or "(no change)"])
        try:
            answer = session.main_model.reply(
                built_in_prompt("review"), [Message("user", question)], ()
            )
        except Halt:  # No room for a review is no reason to reject the work.
            return None
        verdict = self.fire(answer.text.strip() or "APPROVE")
        if verdict.lstrip("*#` ").upper().startswith("APPROVE"):
            return None
        return f"Not finished: a reviewer objects.\n{verdict}"


class Route(Guard):
    """The cheap model reads and searches. Anything else that it tries hands over."""

    MOST_SHARE = 1 / 3
    HANDOVER = "Exploration is over. Decide afresh what to do next."
    exploring = True
    cheap_reply = False

    def before_step(self) -> None:
        session = self.session
        self.exploring &= session.budget.steps < self.MOST_SHARE * session.budget.max_steps
        self.cheap_reply = self.exploring
        session.model = session.cheap_model if self.exploring else session.main_model
        if self.exploring:
            self.fire("The cheap model takes this step.")

    def on_silence(self) -> str | None:
        return self._hand_over()

    def before_call(self, call: Call) -> str | None:
        return None if call.name in READ_ONLY else self._hand_over()

    def _hand_over(self) -> str | None:
        self.exploring = False
        return self.HANDOVER if self.cheap_reply else None
