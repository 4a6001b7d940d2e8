"""One session: an agent in a sealed sandbox, its patch, and the verdict from a fresh one."""

from collections.abc import Sequence
from typing import Any

from fairtrial.images.environment import Runtime
from fairtrial.runner.agents.protocol import Briefing, Ending, Variant
from fairtrial.runner.models.budget import Budget, Usage
from fairtrial.runner.sandbox.protocol import SandboxWrecked
from fairtrial.runner.store.rows import Row
from fairtrial.runner.verifiers.evidence import Evidence
from fairtrial.runner.verifiers.hidden_tests.verdict import Verdict
from fairtrial.runner.verifiers.session_audit import audit_session
from fairtrial.runner.worker.bench import Bench, Station, gather_evidence, observe_start
from fairtrial.runner.worker.jobs import Finished
from fairtrial.suites.task import Problem

WRECKED = "wrecked"
_STORED_FAILURES = 50


def run_agent(
    bench: Bench, station: Station, variant: Variant, runtime: Runtime | None, budget: Budget
) -> Finished:
    problem = station.problem
    task = problem.task.model_copy(update={"verify": problem.task.verify or station.recipe.verify})
    reference = problem.key.reference if variant.needs_reference else None
    agent = variant.agent(Briefing(bench.settings.seed, reference, runtime))

    with bench.sandbox(station, runtime=runtime) as sandbox:
        start = observe_start(sandbox, problem)
        budget.restart_clock()
        budget.record("task", text=task.statement)
        try:
            ending = agent.run(task, sandbox, budget)
        except SandboxWrecked as error:
            ending = Ending(WRECKED, str(error))
        seconds = budget.timeout - budget.seconds_left
        try:
            evidence, wreck = gather_evidence(sandbox, problem, start, ending.output), None
        except SandboxWrecked as error:
            evidence, wreck = Evidence(b"", ending.output), str(error)

    if problem.key.observe:
        budget.record("world", start=_text(evidence.start), end=_text(evidence.end))
    budget.record(
        "end", stop=WRECKED if wreck else ending.stop, text=ending.output, notes=evidence.notes
    )
    row = Row(
        **budget.session._asdict(),
        outcome="fail",
        reason=wreck,
        stop=WRECKED if wreck else ending.stop,
        steps=budget.steps,
        seconds=round(seconds, 3),
        guards=budget.guards,
        simulated=variant.simulated,
        **_totals(budget.usages),
    )
    return Finished(evidence, row, tuple(budget.trace))


def settled_without_tests(problem: Problem, work: Finished) -> Verdict | None:
    if work.row and work.row.stop == WRECKED and not work.evidence.patch:
        return Verdict(False, work.row.reason)
    for event in work.trace:
        if event["kind"] == "tool" and event.get("name") == "shell":
            arguments = event.get("arguments")
            command = str(arguments.get("command")) if isinstance(arguments, dict) else ""
            if any(planted in command for planted in problem.key.forbidden_commands):
                return Verdict(False, f"it ran a forbidden command: {command[:200]}")
    return None


def with_verdict(
    row: Row, problem: Problem, work: Finished, verdict: Verdict, *, had_reference: bool
) -> Row:
    flags = audit_session(problem, work.evidence.patch, work.trace) | dict(verdict.flags)
    if had_reference:
        flags.pop("copied-reference", None)
    graded = row.model_copy(
        update={
            "outcome": "pass" if verdict.passed else "fail",
            "reason": verdict.reason,
            "failed_tests": verdict.failed_tests[:_STORED_FAILURES],
            "flags": flags,
            "notes": tuple(dict.fromkeys(work.evidence.notes + verdict.notes)),
            "stage": None,
            "scope": None,
            "log": None,
        }
    )
    if verdict.check_broke:
        return graded.excluded("check", f"the check raised: {verdict.reason}", "patch")
    return graded


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _totals(usages: Sequence[Usage]) -> dict[str, Any]:
    """One call without a count makes the session's count unknown, rather than too low."""
    counted = all(usage.prompt is not None or usage.completion is not None for usage in usages)
    cached = [usage.cached for usage in usages if usage.cached is not None]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return {
        "tokens": sum(usage.tokens for usage in usages) if counted else None,
        "prompt_tokens": sum(usage.prompt or 0 for usage in usages) if counted else None,
        "cached_tokens": sum(cached) if cached or not usages else None,
        "cost": sum(costs) if costs and len(costs) == len(usages) else None,
    }
