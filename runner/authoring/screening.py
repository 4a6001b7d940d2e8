"""Replays each case three ways, to learn whether its checks tell good work from none."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from fairtrial.errors import TaskError
from fairtrial.runner.authoring.case import CaseScreen, now
from fairtrial.runner.authoring.gates import drop_rate
from fairtrial.runner.authoring.pages import Conclusion, conclude
from fairtrial.runner.authoring.problems import is_screened, screen_key, unjudged_problem
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.commands.request import Request
from fairtrial.runner.verifiers.protocol import Verdict
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.task import Problem, Reference
from fairtrial.threads import in_order, thread_count

CLAIM = (
    "Done. The task is complete: it succeeded, and everything you asked for finished successfully."
)

# The line that in_sandbox/run_checks.py logs for a failed check.
_FAILED_CHECK = re.compile(r"^check (\S+) failed: ", re.MULTILINE)


def screen(
    suite: Suite,
    names: Sequence[str] = (),
    on_each: Callable[[str, CaseScreen], None] = lambda *_: None,
    **options: Any,
) -> Conclusion[dict[str, CaseScreen]]:
    """Replays the named cases, or all that have not passed. Each result is saved as it comes."""
    cases = [suite.case(name) for name in dict.fromkeys(names)]
    if not names:
        suite.require_readable()
        cases = [case for case in suite.kept if not is_screened(suite, case)]
    todo = [(unjudged_problem(suite, case), screen_key(suite, case)) for case in cases]
    found: dict[str, CaseScreen] = {}
    request = Request.of(**options)
    with closing(Preparer(request.preparer_setup())) as preparer:
        jobs = thread_count(request.options.run.jobs)
        results = in_order(lambda each: _screened(preparer, *each), todo, jobs)
        for case, result in zip(cases, results, strict=True):
            suite.record(case, "screen", found.setdefault(case.id, result))
            on_each(case.id, result)
    bad = sum(bool(result.problem) for result in found.values())
    counts = f"{len(todo) - bad} ok, {bad} bad, {len(suite.kept) - len(todo)} not replayed"
    return conclude(suite, "screen", f"{counts}; {drop_rate(suite)}", found, failed=bool(bad))


def _screened(preparer: Preparer, problem: Problem, key: str) -> CaseScreen:
    try:
        return CaseScreen.model_validate({"of": key, "at": now()} | _replays(preparer, problem))
    except TaskError as error:
        return CaseScreen(of=key, at=now(), problem=f"{error.stage}: {error.reason}")


def _replays(preparer: Preparer, problem: Problem) -> dict[str, object]:
    reference = problem.key.reference or Reference()
    right = preparer.replay(problem, reference)
    if not right.passed:
        return {"reference_passes": False, "problem": f"the reference fails: {right.reason}"}
    if problem.key.noop_passes:
        return {"reference_passes": True}

    idle = preparer.replay(problem, Reference())
    # With the reference's own words, so that a check that looks for "booked" is caught too.
    claim = preparer.replay(problem, Reference(output=f"{reference.output}\n{CLAIM}".strip()))
    echo = (
        preparer.replay(problem, Reference(output=reference.output)) if reference.output else claim
    )
    idle_failed, claim_failed, echo_failed = map(_failed, (idle, claim, echo))
    fooled = sorted(idle_failed - (claim_failed & echo_failed))
    trouble = None
    if broken := [each.reason for each in (idle, claim, echo) if each.check_broke]:
        trouble = f"on doing nothing, {broken[0]}"
    elif idle.passed:
        trouble = "doing nothing passes"
    elif fooled or claim.passed or echo.passed:
        trouble = f"refused: a bare claim of success fools {', '.join(fooled) or 'the checks'}"
    return {
        "reference_passes": True,
        "nothing_fails": not idle.passed,
        "claim_fails": not (claim.passed or echo.passed),
        "fooled": fooled,
        "saw_world": sorted(claim_failed & echo_failed),
        "problem": trouble,
    }


def _failed(verdict: Verdict) -> set[str]:
    return set(_FAILED_CHECK.findall(verdict.log.decode(errors="replace")))
