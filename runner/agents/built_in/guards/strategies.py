"""Ways of ordering the work: guards that `strategy:NAME` adds to `full`."""

from fairtrial.runner.agents.built_in.guards.hooks import Guard
from fairtrial.runner.agents.built_in.tools import EDITS, READ_ONLY
from fairtrial.runner.models.conversation import Call, Result


class PlanFirst(Guard):
    def on_request(self) -> str:
        self.awaited = True
        return "Before you change anything, write a short numbered plan. Then carry it out."

    def on_silence(self) -> str | None:
        if not self.awaited:
            return None
        self.awaited = False
        return self.fire("Now carry out your plan.")

    def after_call(self, call: Call, result: Result) -> Result:
        self.awaited &= call.name not in EDITS
        return result


class ExploreThenAct(Guard):
    looked = False

    def on_request(self) -> str:
        return "First explore: read and search until you know what must change. Only then edit."

    def before_call(self, call: Call) -> str | None:
        if self.looked or call.name not in EDITS:
            return None
        return self.fire("Refused: read or search the code before you edit it.")

    def after_call(self, call: Call, result: Result) -> Result:
        self.looked |= result.ran and call.name in (*READ_ONLY, "shell")
        return result


class SpecCheck(Guard):
    def on_request(self) -> None:
        self.asked = False

    def before_finish(self) -> str | None:
        if self.asked:
            return None
        self.asked = True
        return self.fire(
            "Not finished yet. Reread the task, and any specification that it points to. Account "
            "for each requirement, fix what is missing, then call `finish` again.\n\n"
            + self.session.requests[-1]
        )
