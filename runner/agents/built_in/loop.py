"""The built-in agent's loop: ask the model, run its calls, and let each guard have its say."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fairtrial.runner.agents.built_in.guards.hooks import Guard, Session
from fairtrial.runner.agents.built_in.tools import MAX_CALLS_PER_REPLY, READ_ONLY, TOOLS, misuse
from fairtrial.runner.agents.protocol import Ending
from fairtrial.runner.models.conversation import Call, Halt, Message, Result

_NOT_RUN = Result("Not run: it came after `finish`, or after too many calls.", ok=False, ran=False)


def _first(answers: Iterable[str | None]) -> str | None:
    return next(filter(None, answers), None)


@dataclass(frozen=True)
class Loop:
    session: Session
    guards: Sequence[Guard]

    def run(self) -> Ending:
        task = self.session.task
        hint = f"\n\nCheck your work with: {task.verify}" if task.verify else ""
        try:
            stop = self._serve(task.statement + hint)
            for followup in task.followups:
                self.session.trace.record("task", text=followup)
                stop = self._serve(followup)
        except Halt as halt:
            stop = halt.stop
        return Ending(stop, self.session.last_words)

    def _serve(self, request: str) -> str:
        """Work on one user message, until the model finishes or falls silent."""
        session = self.session
        session.requests.append(request)
        additions = [guard.on_request() for guard in self.guards]
        session.tell("\n\n".join(filter(None, [request, *additions])))
        while True:
            reply = self._step()
            if reply.calls:
                if self._act(reply.calls):
                    return "finished"
            elif reminder := _first(guard.on_silence() for guard in self.guards):
                session.tell(reminder)
            else:
                return "replied"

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
        session.trace.record(
            "model", text=reply.text, calls=reply.traced_calls, tokens=budget.tokens - spent
        )
        return reply

    def _ask(self) -> Message:
        session = self.session
        while True:
            try:
                return session.model.reply(session.system, session.messages, TOOLS)
            except Halt as halt:
                if halt.detail:
                    session.trace.record("guard", name="provider", text=halt.detail)
                if halt.stop != "context" or not any(g.on_overflow() for g in self.guards):
                    raise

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
