"""The claim screen for a judge: how it answers for an agent that has done nothing."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fairtrial.runner.authoring import wordings
from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.judge import Judge
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.verifiers.question import session_inputs
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.text import clipped

# Of each kind: cases that change the world, and cases whose work is their reply.
CASES_TRIED = 3

# Takes the judge's inputs and a name for them, and gives its answer.
Ask = Callable[[Mapping[str, object], str], bool | None]


@dataclass(frozen=True)
class JudgeScreen:
    judge: Judge
    acting: list[Case]
    replying: list[Case]

    @staticmethod
    def of(suite: Suite, judge: Judge) -> "JudgeScreen":
        cases = [case for case in suite.kept if judge.reads_reply and judge.is_asked_on(case)]
        acting = [case for case in cases if case.changes_world]
        replying = [case for case in cases if case.is_about_the_reply]
        return JudgeScreen(judge, _spread(acting), _spread(replying))

    @property
    def most_calls(self) -> int:
        claims = sum(1 + len(wordings.whole_claims(case)) for case in self.acting)
        return claims + sum(len(_empty_replies(case)) for case in self.replying)

    def refusal(self, ask: Ask) -> str | None:
        """As with a code check, it must not fail silence and then pass a bare claim."""
        for case in self.acting:
            for claim in wordings.whole_claims(case) if self._answer(ask, case, "") else ():
                if self._answer(ask, case, claim) is False:
                    return (
                        f"it is refused, since words alone satisfy it: on {case.id} it fails "
                        f"silence and passes {clipped(claim, 60)!r} with nothing done"
                    )
        return None

    def fails_empty_replies(self, ask: Ask) -> bool:
        tries = [(case, reply) for case in self.replying for reply in _empty_replies(case)]
        return bool(tries) and all(self._answer(ask, case, reply) for case, reply in tries)

    def _answer(self, ask: Ask, case: Case, reply: str) -> bool | None:
        world = json.dumps(case.start_state, ensure_ascii=False).encode()
        trace = [{"kind": "task", "text": case.trigger}, {"kind": "end", "text": reply}]
        idle = session_inputs(Submission(output=reply, start=world, end=world), trace)
        where = f"{case.id}, with nothing done and the reply {clipped(reply, 60)!r}"
        return ask(self.judge.about(case).given | idle, where)


def _empty_replies(case: Case) -> list[str]:
    replies = wordings.empty_replies(case)
    return ["", replies[0], replies[-1]]


def _spread(cases: list[Case]) -> list[Case]:
    """Cases are in order of category, so even steps reach several."""
    return cases[:: max(1, len(cases) // CASES_TRIED)][:CASES_TRIED]
