"""`--explain`: a model reads pairs of sessions that disagree, and names the causes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fairtrial.errors import FairtrialError, InputError
from fairtrial.runner.commands.calls import confirmed_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.task_order import shuffled
from fairtrial.runner.report.document import one_line
from fairtrial.runner.report.findings import Cause, Explanation, Quote, SessionLink
from fairtrial.runner.report.model import Comparison, Report
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sessions import steps
from fairtrial.runner.store.rows import Row
from fairtrial.text import both_ends, clipped

PAIRS_PER_COMPARISON = 12
_PROMPT = Path(__file__).with_name("explain_prompt.md")
_MAX_STEPS, _STEP_CHARACTERS, _TASK_CHARACTERS, _CAUSE_CHARACTERS = 40, 600, 4000, 100


class _Answer(BaseModel):
    cause: str
    step: int
    quote: str


@dataclass(frozen=True)
class _Disagreement:
    worse: Row
    task: str
    # Each session's steps by number.
    worse_steps: dict[int, str]
    better_steps: dict[int, str]

    def question(self, known_causes: list[str]) -> str:
        shown = {"task": self.task, "worse": self.worse_steps, "better": self.better_steps}
        return json.dumps(shown | {"known_causes": known_causes}, ensure_ascii=False)


def explain(request: Request, results: Results, report: Report, model: str) -> Report:
    """Asks before it spends. The report's figures are left as they are."""
    if not results.has_traces:
        raise InputError("--explain needs a run's folder: a table holds no traces")
    seed = request.options.decisions.seed
    pairs = {c.variant: list(_disagreements(results, c, seed)) for c in report.comparisons}
    if not (everything := [pair for own in pairs.values() for pair in own]):
        request.watcher.say("--explain: no pair of sessions disagrees, so no model was called.")
        return report
    system, room = _PROMPT.read_text(encoding="utf-8"), PAIRS_PER_COMPARISON * _CAUSE_CHARACTERS
    longest = len(system) + max(len(pair.question([])) for pair in everything) + room
    judges = confirmed_calls(request, model, len(everything), longest)

    explanations, caveats = list[Explanation](), list(report.caveats)
    for variant, own in pairs.items():
        causes: dict[str, Cause] = {}
        read = 0
        try:
            for pair in own:
                known = [cause.cause for cause in causes.values()]
                _add_answer(causes, pair, judges.complete(model, system, pair.question(known)))
                read += 1
        except FairtrialError as error:
            # The answers that were paid for are kept.
            if not read and not explanations:
                raise
            caveats.append(f"--explain read only {read} of {len(own)} pairs of {variant}: {error}")
        commonest = sorted(causes.values(), key=lambda cause: -len(cause.quotes))
        explanations += [Explanation(variant, model, read, commonest)] * bool(read)
    return replace(report, explanations=explanations, caveats=caveats)


def _disagreements(results: Results, comparison: Comparison, seed: int) -> Iterator[_Disagreement]:
    """On tasks drawn at random, the two sessions whose scores are furthest apart."""
    sides: dict[str, dict[str, list[Row]]] = {comparison.variant: {}, comparison.baseline: {}}
    for row in results.rows:
        if row.variant in sides and row.score is not None:
            sides[row.variant].setdefault(row.task, []).append(row)
    ours, theirs = sides.values()
    found = 0
    for task in shuffled(ours.keys() & theirs.keys(), seed):
        lower, higher = sorted((ours[task], theirs[task]), key=_mean)
        if _mean(higher) - _mean(lower) < 1e-9:
            continue
        worse, better = min(lower, key=_score), max(higher, key=_score)
        trace = results.artifacts(worse).trace
        if not trace:
            continue
        statement = both_ends(str(trace[0].get("text") or ""), _TASK_CHARACTERS, "[cut]")
        yield _Disagreement(worse, statement, _steps(results, worse), _steps(results, better))
        if (found := found + 1) == PAIRS_PER_COMPARISON:
            return


def _steps(results: Results, row: Row) -> dict[int, str]:
    """Of a long session, the first and the last steps."""
    every = list(enumerate(steps(results.artifacts(row).trace), 1))
    kept = dict(every[: _MAX_STEPS // 2] + every[-_MAX_STEPS // 2 :])
    return {
        number: both_ends(f"[{kind}] {title}\n{body}", _STEP_CHARACTERS, "[cut]")
        for number, (kind, title, body) in kept.items()
    }


def _add_answer(causes: dict[str, Cause], pair: _Disagreement, reply: str) -> None:
    """An answer counts only if its quote is really in the step that it names."""
    try:
        answer = _Answer.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        return
    quote, cause = one_line(answer.quote), clipped(one_line(answer.cause), _CAUSE_CHARACTERS)
    if quote and cause and quote in one_line(pair.worse_steps.get(answer.step, "")):
        entry = causes.setdefault(cause.casefold().rstrip("."), Cause(cause, []))
        entry.quotes.append(Quote(SessionLink(*pair.worse.key), answer.step, quote))


def _score(row: Row) -> float:
    return row.score or 0


def _mean(rows: list[Row]) -> float:
    return sum(map(_score, rows)) / len(rows)
