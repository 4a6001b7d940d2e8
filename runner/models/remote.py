"""A real model, as the built-in agent and the judges use it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fairtrial.runner.models.billing import charge_lost_call, charge_reply
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.conversation import Call, Halt, Message, Tools, estimated_prompt
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.http_call import HttpCall
from fairtrial.runner.models.library.client import Answer, LibraryClient
from fairtrial.runner.models.library.history import raw_reply
from fairtrial.runner.models.meter import Meter, Target
from fairtrial.runner.models.pool import Pool
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.wire import FORMATS
from fairtrial.runner.models.wire.reader import ReplyReader

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PROBE_SECONDS = 60.0
_clients: Pool[LibraryClient] = Pool()


class RemoteModel:
    def __init__(self, spec: ModelSpec, meter: Meter) -> None:
        self._spec, self._meter, self._key = spec, meter, spec.key()
        self._kind = (repr(spec), self._key)
        with _clients.lent(self._kind, self._new_client):
            pass  # The first one imports its SDK, which must not happen during a timed call.

    @property
    def context(self) -> int:
        return self._spec.context

    def reply(self, system: str, messages: Sequence[Message], tools: Tools) -> Message:
        spec, meter = self._spec, self._meter

        def attempt(seconds: float) -> Answer:
            reader = ReplyReader(FORMATS[spec.api]) if spec.api in FORMATS else None
            call = HttpCall(self._key, seconds, meter.budget.seconds_left + seconds, reader)
            try:
                with _clients.lent(self._kind, self._new_client) as client:
                    answer = client.ask(call, system, messages, tools)
            except Fault:
                charge_lost_call(meter, spec, call)
                raise
            charge_reply(meter, spec, call, answer.reply, answer.usage)
            return answer

        try:
            target = Target(spec, lambda: answers_trivial_request(spec, meter.budget))
            answer = meter.call(attempt, estimated_prompt(system, messages, tools), target)
        except Fault as fault:
            if fault.agents_own:
                raise Halt(fault.kind.value, str(fault)) from None
            raise fault.at(spec.name, spec.key_variable) from None
        reply = replace(answer.reply, calls=self._portable(answer.reply.calls, messages))
        return replace(reply, raw=raw_reply(spec, answer.response, reply, system, messages))

    def _new_client(self) -> LibraryClient:
        return LibraryClient(self._spec, self._key)

    def _portable(self, calls: Sequence[Call], history: Sequence[Message]) -> tuple[Call, ...]:
        """Some servers leave ids out or repeat them, and others turn such a history down."""
        taken = {call.id for message in history for call in message.calls}
        mended = []
        for number, call in enumerate(calls):
            if call.id in taken or not call.id or not call.id.isprintable():
                call = replace(call, id=f"call_{len(self._meter.budget.usages)}_{number}")
            taken.add(call.id)
            mended.append(
                call if _TOOL_NAME.fullmatch(call.name) else replace(call, name="unknown")
            )
        return tuple(mended)


def answers_trivial_request(spec: ModelSpec, session: Budget) -> bool:
    """The run pays for this call, and the session's row does not show it."""
    clock = Clock(min(_PROBE_SECONDS, session.timeout))
    meter = Meter(Budget(session.session, session.account, clock), retries=False)
    try:
        RemoteModel(spec, meter).reply("Be brief.", [Message("user", "Say ok.")], ())
    except (Fault, Halt):
        return False
    return True
