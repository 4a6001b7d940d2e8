"""One session: an agent works in a sealed sandbox, and its submission becomes a row."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images.environment import Runtime
from fairtrial.runner.agents.blame import run_fairly
from fairtrial.runner.agents.model_use import model_use
from fairtrial.runner.agents.protocol import Briefing, Ending, Metric, Variant
from fairtrial.runner.models.budget import Account, Budget, totals
from fairtrial.runner.models.clock import LONGEST_WAITING, Clock
from fairtrial.runner.models.replay import PaidReply, Replay
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxWrecked
from fairtrial.runner.store.folder import TEST_LOG, session_dir
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts, Attempt, Row, SessionKey
from fairtrial.runner.store.trace import Trace
from fairtrial.runner.verifiers.judges import Judgement, Judges
from fairtrial.runner.verifiers.protocol import Verdict, Verifier
from fairtrial.runner.verifiers.question import session_inputs
from fairtrial.runner.verifiers.session_audit import audit_session, forbidden_command
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.workspace.agent_network import AgentNetwork
from fairtrial.runner.workspace.sandboxes import TaskSandboxes
from fairtrial.suites.task import Problem, Task

WRECKED = "wrecked"
_STORED_FAILURES = 50


@dataclass(frozen=True)
class PreparedTask:
    """A task whose image is built."""

    problem: Problem
    sandboxes: TaskSandboxes
    verifier: Verifier


@dataclass(frozen=True)
class Work:
    """All that an agent left. Once it is stored, the agent never has to be paid again."""

    attempt: Attempt
    submission: Submission
    trace: tuple[dict[str, Any], ...] = ()
    # Whether the agent was handed the reference solution, so that copying it is not flagged.
    had_reference: bool = False
    # Answers that judges have already given about this work.
    judged: Judgement = field(default_factory=Judgement)


@dataclass(frozen=True)
class SessionResult:
    row: Row
    test_log: bytes = b""
    reference_failed: bool = False
    # Set if grading had to move the task to the packages of its own date.
    record: TaskRecord | None = None


# Hands the driver what has been paid for, as soon as it exists.
Checkpoint = Callable[[Work | PaidReply], None]


@dataclass(frozen=True)
class RunServices:
    """What every session of a run shares."""

    seed: int
    account: Account
    checkpoint: Checkpoint
    judges: Judges
    metrics: Mapping[str, Metric]


def run_session(
    task: PreparedTask,
    variant: Variant,
    runtime: Runtime | None,
    key: SessionKey,
    run: RunServices,
    replies: Sequence[bytes] = (),
) -> SessionResult:
    """`replies` are those that an earlier attempt at this session paid for."""
    limits, problem, opened = task.sandboxes.limits, task.problem, time.time()
    reference = problem.key.reference if variant.needs_reference else None
    with task.sandboxes.open(runtime=runtime, waiting=LONGEST_WAITING) as sandbox:
        start = task.verifier.observe(sandbox)
        budget = Budget(
            key, run.account, Clock(limits.timeout), limits.max_steps, limits.max_tokens
        )
        replay = Replay(replies, run.checkpoint)
        briefing = Briefing(variant, run.seed, Trace(), reference, runtime, replay)
        ending, seconds = _take_turns(task, briefing, sandbox, budget)
        submission = _collect(task.verifier, sandbox, start, ending)
    if submission.wrecked and time.time() - opened > LONGEST_WAITING + limits.timeout:
        raise InfrastructureError("its sandbox expired while the session was waiting")
    work = _work(briefing, budget, ending, seconds, submission)
    run.checkpoint(work)
    return grade_work(task, work, run)


def grade_work(task: PreparedTask, work: Work, run: RunServices) -> SessionResult:
    """The second half of a session, which is all that stored work and predictions need."""
    verdict, judgement, excluded = Verdict(0), Judgement(), None
    try:
        verdict = _failed_outright(task.problem, work) or task.verifier.grade(work.submission)
        if verdict.check_broke:
            raise TaskError("check", f"the check raised: {verdict.reason}")
        if task.problem.key.judges:
            inputs = session_inputs(work.submission, work.trace)
            judgement = run.judges.judgement(task.problem, inputs, work.attempt.key, work.judged)
            verdict = _judged(verdict, judgement)
    except TaskError as error:
        excluded = error
    log = verdict.log if not excluded else excluded.log or verdict.log or excluded.reason.encode()
    fields = _row_fields(task.problem, work, verdict, excluded) | judgement.row_fields
    artifacts = Artifacts(work.submission.patch, work.trace, log)
    fields |= _measured(Row.of(work.attempt, **fields), artifacts, run.metrics)
    return SessionResult(Row.of(work.attempt, **fields), log, verdict.reference_failed)


def _take_turns(
    task: PreparedTask, briefing: Briefing, sandbox: Sandbox, budget: Budget
) -> tuple[Ending, float]:
    """How the agent's last turn ended, and its seconds in all. Most tasks have one turn."""
    ending, seconds, sandboxes, variant = Ending(), 0.0, task.sandboxes, briefing.variant
    network = AgentNetwork(sandboxes, sandbox, briefing.runtime, variant.network)
    try:
        for turn in task.verifier.turns(sandbox, with_reference=variant.needs_reference):
            with network.during(turn.task, turn.sandbox, briefing.trace) as online:
                budget.clock = Clock(turn.task.limits.timeout or sandboxes.limits.timeout)
                budget.max_steps = budget.steps + sandboxes.limits.max_steps
                given = turn.task.model_copy(
                    update={"verify": turn.task.verify or sandboxes.recipe.verify}
                )
                ending = _run_agent(given, briefing, online, budget)
            seconds += budget.clock.elapsed
            if ending.stop == WRECKED:
                break
    except SandboxWrecked as error:
        ending = Ending(WRECKED, str(error))
    return ending, seconds


def _run_agent(given: Task, briefing: Briefing, sandbox: Sandbox, budget: Budget) -> Ending:
    briefing.trace.record("task", text=given.statement)
    try:
        return run_fairly(briefing, given, sandbox, budget)
    except SandboxWrecked as error:
        return Ending(WRECKED, str(error))


def _collect(verifier: Verifier, sandbox: Sandbox, start: bytes, ending: Ending) -> Submission:
    try:
        return verifier.collect(sandbox, start, ending.output)
    except SandboxWrecked as error:
        return Submission(output=ending.output, wrecked=str(error))


def _work(
    briefing: Briefing, budget: Budget, ending: Ending, seconds: float, submission: Submission
) -> Work:
    stop, trace = WRECKED if submission.wrecked else ending.stop, briefing.trace
    submission.record(trace, stop=stop, usage=[vars(usage) for usage in budget.usages])
    attempt = Attempt(
        **budget.session._asdict(),
        **totals(budget.usages),
        **model_use(trace.events, budget.usages),
        effects=dict(ending.effects),
        warnings=ending.warnings,
        stop=stop,
        steps=budget.steps,
        seconds=round(seconds, 3),
        guards=trace.guards,
        simulated=briefing.variant.simulated,
    )
    return Work(attempt, submission, tuple(trace.events), briefing.variant.needs_reference)


def _failed_outright(problem: Problem, work: Work) -> Verdict | None:
    submission = work.submission
    if work.attempt.stop == WRECKED and not (submission.patch or submission.collected):
        return Verdict(0, submission.wrecked or "the agent wrecked its sandbox")
    if command := forbidden_command(problem, work.trace):
        return Verdict(0, f"it ran a forbidden command: {command[:200]}")
    return None


def _judged(verdict: Verdict, judgement: Judgement) -> Verdict:
    verdict = replace(verdict, log=verdict.log + judgement.log)
    if judgement.failure and verdict.score:
        return replace(verdict, score=0, reason=judgement.failure)
    if judgement.unanswered and verdict.score:
        raise TaskError("judge", judgement.unanswered, verdict.log)
    # No answer from a judge could save work that has already scored nothing.
    return replace(verdict, notes=(*verdict.notes, *filter(None, [judgement.unanswered])))


def _row_fields(
    problem: Problem, work: Work, verdict: Verdict, excluded: TaskError | None
) -> dict[str, Any]:
    flags = audit_session(problem, work.submission.patch, work.trace) | dict(verdict.flags)
    if work.had_reference:
        flags.pop("copied-reference", None)
    fields = {
        "task_hash": problem.content_hash,
        "failed_tests": verdict.failed_tests[:_STORED_FAILURES],
        "second_grading": verdict.second_grading,
        "flags": flags,
        "metrics": dict(verdict.metrics),
        "seal": verdict.seal,
        "notes": tuple(dict.fromkeys(work.submission.notes + verdict.notes)),
    }
    if excluded:
        log = str(session_dir(work.attempt.key) / TEST_LOG)
        cause = {"stage": excluded.stage, "reason": excluded.reason, "scope": "patch", "log": log}
        return fields | {"outcome": "excluded", **cause}
    outcome = "pass" if verdict.passed else "fail"
    return fields | {"outcome": outcome, "score": verdict.score, "reason": verdict.reason}


def _measured(row: Row, artifacts: Artifacts, metrics: Mapping[str, Metric]) -> dict[str, Any]:
    values, notes = dict(row.metrics), list(row.notes)
    for name, metric in metrics.items():
        try:
            if (value := metric(row, artifacts)) is not None:
                if not math.isfinite(value):
                    raise ValueError(f"{value} is no measurement")
                values[name] = float(value)
        except Exception as error:  # A mistake in a plugin must not cost a paid session its row.
            notes.append(f"the metric {name} raised {error!r}")
    return {"metrics": values, "notes": tuple(notes)}
