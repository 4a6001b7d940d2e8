"""Runs one variant's agent on a task, with no grading, and keeps all that it recorded."""

from dataclasses import dataclass, field

from mock_model import MockModel, Say

from fairtrial.errors import InfrastructureError, RunStopped
from fairtrial.runner.agents.blame import run_fairly
from fairtrial.runner.agents.protocol import Briefing, Ending
from fairtrial.runner.commands.request import Request
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.store.trace import Trace
from fairtrial.suites.task import Task

FINISH = Say(calls=[("finish", {"summary": "Done."})])


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


def shell(command):
    return call("shell", command=command)


NOT_SCORED = (InfrastructureError, RunStopped)


@dataclass
class CountingAccount:
    stop_after: int | None = None
    admitted: int = 0
    # As --max-wait does, it ends a call that keeps failing.
    most_retries: int = 6
    pauses: list = field(default_factory=list)
    retries: int = 0
    charged: list = field(default_factory=list)

    def admit(self, request):
        if self.admitted == self.stop_after:
            raise RunStopped("the run is over")
        self.retries = self.retries + 1 if request.fault else self.retries
        if self.retries > self.most_retries:
            raise RunStopped(f"{request.server}: {request.fault}")
        self.admitted += 1
        self.pauses.append(request.must_wait)

    def release(self, request, status):
        pass

    def charge(self, session, usage):
        self.charged.append(usage)


@dataclass
class Played:
    ending: Ending
    budget: Budget
    trace: Trace
    requests: list = field(default_factory=list)

    def events(self, kind):
        return [event for event in self.trace.events if event["kind"] == kind]

    @property
    def shown(self):
        """All the text of the last prompt."""
        return "\n".join(str(message["content"]) for message in self.requests[-1].body["messages"])


def play(variant, sandbox, *, task=None, reference=None, trial=1, account=None, **options):
    request = Request.of(variants=(variant,), **{"timeout": 60} | options)
    task, limits = task or Task(id="task", statement="Fix it."), request.options.limits
    key, account = SessionKey(task.id, variant, trial), account or CountingAccount()
    budget = Budget(key, account, Clock(limits.timeout), limits.max_steps, limits.max_tokens)
    seed = request.options.decisions.seed
    briefing = Briefing(request.lineup.variants[variant], seed, Trace(), reference)
    ending = run_fairly(briefing, task, sandbox, budget)
    return Played(ending, budget, briefing.trace)


def play_script(variant, sandbox, script, **options):
    """With a mock model that follows the script."""
    with MockModel(script) as server:
        played = play(
            variant, sandbox, **{"model": "openai/mock", "base_url": server.url} | options
        )
    played.requests = server.requests
    return played
