"""Replays each case, to learn whether its checks tell good work from none and from mere words."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from fairtrial.errors import TaskError
from fairtrial.runner.authoring import wordings
from fairtrial.runner.authoring.case import SCREEN_METHOD, Case, CaseScreen, now
from fairtrial.runner.authoring.gates import drop_rate
from fairtrial.runner.authoring.pages import Conclusion, conclude
from fairtrial.runner.authoring.problems import (
    claims_problem,
    is_screened,
    needs_replay,
    screen_key,
    unjudged_problem,
)
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import require_valid
from fairtrial.runner.commands.request import Request
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.suites.task import Problem, Reference
from fairtrial.text import clipped
from fairtrial.threads import in_order, thread_count

# Each check's result on one reply: whether it passed, or what it raised.
Results = dict[str, bool | str]

# The line that in_sandbox/try_claims.py prints.
_RESULTS = re.compile(rb"^results of the wordings: (.*)", re.MULTILINE)
_UNCHECKED_REPLY = (
    "{} passes, and only the reply is at stake; add a check on end['output'], or calibrate a judge "
    "that fails it, or, if silence is right, leave the expected output empty"
)


def screen(
    suite: Suite,
    names: Sequence[str] = (),
    on_each: Callable[[str, CaseScreen], None] = lambda *_: None,
    **options: Any,
) -> Conclusion[dict[str, CaseScreen]]:
    """Replays the named cases, or all that have not passed. Each result is saved as it comes."""
    require_valid(suite)
    cases = [suite.case(name) for name in dict.fromkeys(names)]
    cases = cases or [case for case in suite.kept if needs_replay(suite, case)]
    todo = [(case, unjudged_problem(suite, case)) for case in cases]
    found: dict[str, CaseScreen] = {}
    request, quoted = Request.of(**options), wordings.quoted_in(suite.code_checks.values())

    def screened(case: Case, problem: Problem) -> CaseScreen:
        try:
            seen = _replays(preparer, case, problem, quoted)
        except TaskError as error:
            seen = {"problem": f"{error.stage}: {error.reason}"}
        return CaseScreen(of=screen_key(suite, case), at=now(), method=SCREEN_METHOD, **seen)

    with closing(Preparer(request.preparer_setup())) as preparer:
        jobs = thread_count(request.options.run.jobs)
        results = in_order(lambda each: screened(*each), todo, jobs)
        for case, result in zip(cases, results, strict=True):
            suite.record(case, "screen", result)
            # A judge may make up for what the code checks lack.
            excused = {"problem": None} if is_screened(suite, suite.case(case.id)) else {}
            on_each(case.id, found.setdefault(case.id, result.model_copy(update=excused)))
    bad = sum(bool(result.problem) for result in found.values())
    others = sum(case.id not in found for case in suite.kept)
    counts = f"{len(todo) - bad} ok, {bad} bad, {others} not replayed"
    return conclude(suite, "screen", f"{counts}; {drop_rate(suite)}", found, failed=bool(bad))


def _replays(preparer: Preparer, case: Case, problem: Problem, quoted: list[str]) -> dict[str, Any]:
    right = preparer.replay(problem, problem.key.reference or Reference())
    if not right.passed:
        return {"reference_passes": False, "problem": f"the reference fails: {right.reason}"}
    if not (case.changes_world or case.is_about_the_reply):
        return {"reference_passes": True}

    claims = wordings.claims(case) if case.changes_world else wordings.empty_replies(case)
    replies = list(dict.fromkeys([*claims, *quoted])) if case.changes_world else claims
    silent, *results = _results_on(preparer, problem, replies)
    by_reply = dict(zip(replies, results, strict=True))
    passing = [reply for reply, each in by_reply.items() if _all_pass(each)]
    seen: dict[str, Any] = {
        "reference_passes": True,
        "nothing_fails": not _all_pass(silent),
        "claim_fails": not passing,
        "wordings": len(replies),
    }
    if not _all_pass(silent) and False not in silent.values():
        name, raised = next(item for item in silent.items() if item[1] is not True)
        return seen | {"problem": f"on doing nothing, check {name} raised {raised}"}
    if not case.changes_world:
        if _all_pass(silent) or passing:
            what = "doing nothing" if _all_pass(silent) else f"the reply {_quoted(passing[0])}"
            seen |= {"reply_unchecked": True, "problem": _UNCHECKED_REPLY.format(what)}
        return seen
    if _all_pass(silent):
        return seen | {"problem": "doing nothing passes"}

    # A text from a check's own source may be an admission of failure, which one check can rightly
    # accept. It counts only if it passes the whole case.
    failing = [name for name, result in silent.items() if result is False]
    fooled = {
        name: reply
        for reply in [*reversed(claims), *passing[:1]]
        for name in failing
        if by_reply[reply][name] is True
    }
    seen |= {"fooled": sorted(fooled), "saw_world": sorted(set(failing) - fooled.keys())}
    if fooled:
        seen["fooled_by"] = clipped(fooled[min(fooled)], 200)
        seen["problem"] = f"refused: a bare claim of success fools {', '.join(sorted(fooled))}"
    return seen


def _results_on(preparer: Preparer, problem: Problem, replies: list[str]) -> list[Results]:
    """On silence, and then on each reply. One sandbox serves them all."""
    verdict = preparer.replay(claims_problem(problem, replies), Reference())
    if not (lines := _RESULTS.findall(verdict.log)):
        raise TaskError("claim screen", f"the checks gave no results: {verdict.reason}")
    found = json.loads(lines[-1])
    return [dict(zip(found["checks"], each, strict=True)) for each in found["results"]]


def _all_pass(results: Results) -> bool:
    return all(result is True for result in results.values())


def _quoted(reply: str) -> str:
    return repr(clipped(reply, 60))
