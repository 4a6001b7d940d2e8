"""A package that adds a suite format, a backend, an agent and a verifier."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from fairtrial import (
    Agent,
    AnswerKey,
    Ending,
    Plugin,
    Problem,
    Reference,
    SuiteFormat,
    Task,
    Verdict,
    Verifier,
)
from fairtrial.runner.sandbox.local import LocalBackend

plugin = Plugin()


@plugin.suite_format("words")
class WordLists(SuiteFormat):
    """Each line of a .words file is a task: to write those words to a file."""

    def recognises(self, source):
        return source.endswith(".words")

    def load(self, source, split):
        for number, line in enumerate(Path(source).read_text().splitlines()):
            task = Task(
                id=f"line-{number}", statement=line, files={"answer": ""}, limits={"memory": 2**30}
            )
            key = AnswerKey(verifier="words", reference=Reference(files={"answer": line}))
            yield Problem(task=task, key=key)


@plugin.verifier("words")
class ShareOfWords(Verifier):
    def collect(self, sandbox, start, output):
        return replace(super().collect(sandbox, start, output), collected=sandbox.read("answer"))

    def grade(self, submission):
        wanted = set(self.problem.task.statement.split())
        return Verdict(len(wanted & set(submission.collected.decode().split())) / len(wanted))


class GreetingOptions(BaseModel, extra="forbid"):
    word: str = "hello"


@plugin.backend("greeting")
class GreetingBackend(LocalBackend):
    """Its sandboxes have a variable that its table in the configuration file sets."""

    table = GreetingOptions
    fallback = None

    def __init__(self, setup):
        super().__init__(setup)
        self.word = setup.table.word

    def open(self, spec):
        return super().open(replace(spec, env=(*spec.env, ("GREETING", self.word))))

    def describe(self):
        return {"backend": "greeting"}


@plugin.agent("greeter")
class Greeter(Agent):
    def run(self, task, sandbox, budget):
        done = sandbox.exec("echo $GREETING >answer; ulimit -d", timeout=budget.seconds_left)
        self.trace.record("output", text=done.text, status=done.status)
        return Ending(output="Done.")
