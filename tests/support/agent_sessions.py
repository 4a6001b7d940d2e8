"""Runs one variant's agent on a task, with no grading, and keeps all that it recorded."""

from dataclasses import dataclass, field

from mock_model import MockModel, Say

from fairtrial.errors import RunStopped
from fairtrial.runner.agents.protocol import Briefing, Ending
from fairtrial.runner.config.options import Settings
from fairtrial.runner.driver.lineup import resolve_lineup
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.store.rows import SessionKey
from fairtrial.suites.task import Task

FINISH = Say(calls=[("finish", {"summary": "Done."})])


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


def shell(command):
    return call("shell", command=command)


@dataclass
class CountingAccount:
    stop_after: int | None = None
    admitted: int = 0
    charged: list = field(default_factory=list)

    def admit(self):
        if self.admitted == self.stop_after:
            raise RunStopped("the run is over")
        self.admitted += 1

    def charge(self, session, usage):
        self.charged.append(usage)


@dataclass
class Played:
    ending: Ending
    budget: Budget
    requests: list = field(default_factory=list)

    def events(self, kind):
        return [event for event in self.budget.trace if event["kind"] == kind]

    @property
    def shown(self):
        """All the text of the last prompt."""
        return "\n".join(str(message["content"]) for message in self.requests[-1].body["messages"])


def play(variant, sandbox, *, task=None, reference=None, trial=1, account=None, **options):
    settings = Settings(variants=(variant,), **{"timeout": 60} | options)
    task = task or Task(id="task", statement="Fix it.")
    budget = Budget(
        SessionKey(task.id, variant, trial),
        account or CountingAccount(),
        settings.max_steps,
        settings.max_tokens,
        settings.timeout,
    )
    agent = resolve_lineup(settings).variants[variant].agent(Briefing(settings.seed, reference))
    return Played(agent.run(task, sandbox, budget), budget)


def play_script(variant, sandbox, script, **options):
    """With a mock model that follows the script."""
    with MockModel(script) as server:
        played = play(
            variant, sandbox, **{"model": "openai/mock", "base_url": server.url} | options
        )
    played.requests = server.requests
    return played
