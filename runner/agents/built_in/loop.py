"""The built-in agent's loop: ask the model, run its calls, and let each guard have its say."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fairtrial.runner.agents.ablation.watch import TextWatch
from fairtrial.runner.agents.built_in.guards.hooks import AgentState, Guard
from fairtrial.runner.agents.built_in.tools import MAX_CALLS_PER_REPLY, READ_ONLY, TOOLS, misuse
from fairtrial.runner.agents.protocol import Ending
from fairtrial.runner.models.conversation import Call, Halt, Message, Result
from fairtrial.runner.models.finish import CONTEXT, LENGTH, MALFORMED, PAUSE, REFUSAL

_NOT_RUN = Result("Not run: it came after `finish`, or after too many calls.", ok=False, ran=False)
_UNFINISHED = {
    LENGTH: "Your reply was cut off at its length limit, and nothing in it was run. Be briefer.",
    CONTEXT: "Your reply was cut off because the context was full, and nothing in it was run.",
    MALFORMED: "Your tool call could not be parsed, and was not run. Try again.",
    PAUSE: "Continue.",
}
_MOST_UNFINISHED = 3


def _first(answers: Iterable[str | None]) -> str | None:
    return next(filter(None, answers), None)


@dataclass(frozen=True)
class Loop:
    session: AgentState
    guards: Sequence[Guard]
    watch: TextWatch

    def run(self) -> Ending:
        task = self.session.task
        hint = f"\n\nCheck your work with: {task.verify}" if task.verify else ""
        try:
            stop = self._serve(task.statement + hint)
            for followup in task.followups:
                self.session.trace.record("task", text=followup)
                stop = self._serve(followup)
        except Halt as halt:
            return Ending(halt.stop, self.session.last_words, detail=halt.detail)
        return Ending(stop, self.session.last_words)

    def _serve(self, request: str) -> str:
        """Work on one user message, until the model finishes or falls silent."""
        session = self.session
        session.requests.append(request)
        additions = [guard.on_request() for guard in self.guards]
        session.tell("\n\n".join(filter(None, [request, *additions])))
        unfinished = 0
        while True:
            reply = self._step()
            # These endings are handled here, alike for every variant, so that no guard gets credit.
            if reply.finish == REFUSAL:
                raise Halt(REFUSAL)
            unfinished = unfinished + 1 if reply.finish in _UNFINISHED else 0
            if unfinished:
                self._ask_again(reply, unfinished)
            elif reply.calls:
                if self._act(reply.calls):
                    return "finished"
            elif reminder := _first(guard.on_silence() for guard in self.guards):
                session.tell(reminder)
            else:
                return "replied"

    def _ask_again(self, reply: Message, in_a_row: int) -> None:
        """No call of a reply that was cut short is run, since its arguments may be cut too."""
        session, note = self.session, _UNFINISHED[reply.finish]
        session.trace.record("guard", name="provider", text=note)
        session.messages += (Message("tool", note, call_id=c.id, ok=False) for c in reply.calls)
        if reply.finish == CONTEXT and not any(guard.on_overflow() for guard in self.guards):
            raise Halt(CONTEXT)
        if in_a_row == _MOST_UNFINISHED:
            raise Halt(reply.finish)
        if not reply.calls:
            session.tell(note)

    def _step(self) -> Message:
        session, budget = self.session, self.session.budget
        if budget.steps >= budget.max_steps:
            raise Halt("steps")
        for guard in self.guards:
            if note := guard.before_step():
                session.tell(note)
        spent = budget.tokens
        reply = self._ask()
        budget.steps += 1
        session.messages.append(reply)
        session.last_words = reply.text or session.last_words
        session.trace.record("model", **reply.traced, tokens=budget.tokens - spent)
        return reply

    def _ask(self) -> Message:
        session = self.session
        while True:
            try:
                reply = session.model.reply(session.system, session.messages, TOOLS)
            except Halt as halt:
                if halt.detail:
                    session.trace.record("guard", name="provider", text=halt.detail)
                if halt.stop != "context" or not any(g.on_overflow() for g in self.guards):
                    raise
            else:
                if self.watch.waiting:
                    self.watch.see("\n".join(message.text for message in session.messages))
                return reply

    def _act(self, calls: Sequence[Call]) -> bool:
        """Answer every call of one reply, in order. Returns whether `finish` was accepted."""
        answered, finished = 0, False
        for batch in self._batches(calls[:MAX_CALLS_PER_REPLY]):
            if self.session.budget.seconds_left <= 0:
                raise Halt("time")
            for call, result in zip(batch, self._results(batch), strict=True):
                finished = call.name == "finish" and result.ok
                self._answer(call, result)
            answered += len(batch)
            if finished:
                break
        for call in calls[answered:]:
            self._answer(call, _NOT_RUN)
        return finished

    def _batches(self, calls: Sequence[Call]) -> Iterator[list[Call]]:
        batch: list[Call] = []
        for call in calls:
            for guard in self.guards:
                call = guard.on_call(call)
            if batch and not (
                call.name in READ_ONLY
                and batch[-1].name in READ_ONLY
                and any(guard.together(batch, call) for guard in self.guards)
            ):
                yield batch
                batch = []
            batch.append(call)
        yield batch

    def _results(self, batch: list[Call]) -> list[Result]:
        settled = [self._settle(call) for call in batch]
        allowed = [call for call, result in zip(batch, settled, strict=True) if result is None]
        ran = iter(self.session.bench.run(allowed))
        return [
            result or self._traced(call, next(ran))
            for call, result in zip(batch, settled, strict=True)
        ]

    def _settle(self, call: Call) -> Result | None:
        """The result of a call that does not reach the sandbox."""
        if problem := misuse(call):
            return self._traced(Call(call.id, call.name, None), problem)
        # A refused call leaves only the guard's event: a `tool` event says that a command ran.
        if refusal := _first(guard.before_call(call) for guard in self.guards):
            return Result(refusal, ok=False, ran=False)
        if call.name != "finish":
            return None
        self.session.last_words = call.text("summary") or self.session.last_words
        objection = _first(guard.before_finish() for guard in self.guards)
        return self._traced(call, Result(objection or "Finished.", ok=not objection))

    def _traced(self, call: Call, result: Result) -> Result:
        self.session.trace.record(
            "tool",
            name=call.name,
            arguments=call.arguments or {},
            output=result.output,
            ok=result.ok,
        )
        return result

    def _answer(self, call: Call, result: Result) -> None:
        for guard in self.guards:
            result = guard.after_call(call, result)
        self.session.messages.append(Message("tool", result.output, call_id=call.id, ok=result.ok))
