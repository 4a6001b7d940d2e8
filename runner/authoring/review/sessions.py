"""The sessions that could be labelled for a judge, and which of them to label next."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fairtrial.runner.authoring.case import Case
from fairtrial.runner.authoring.judge import Judge
from fairtrial.runner.authoring.labels import Label, example_id
from fairtrial.runner.authoring.sensitive import without_secrets
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.question import failed_only_by_a_judge, session_inputs
from fairtrial.runner.verifiers.submission import stored_submission

# The chance of a "yes" before any label says otherwise, by whether the code checks passed.
_PRIOR = {True: 0.25, False: 0.5}


@dataclass(frozen=True)
class StoredSession:
    """It has no field for a judge's answer, so neither the page nor the order can show that."""

    key: SessionKey
    checks_passed: bool
    statement: str
    inputs: dict[str, Any]


@dataclass(frozen=True)
class Offer:
    """A session as one judge would see it."""

    id: str
    case: Case
    session: StoredSession
    inputs: dict[str, Any]


def stored_sessions(runs: Iterable[RunFolder]) -> Iterator[StoredSession]:
    for run in runs:
        for row in run.rows:
            if row.has_work and (trace := run.trace(row.key)):
                given = session_inputs(stored_submission(run, row.key, trace), trace)
                inputs = {name: without_secrets(str(text)) for name, text in given.items()}
                passed = row.outcome == "pass" or failed_only_by_a_judge(row.reason)
                yield StoredSession(row.key, passed, str(trace[0].get("text")), inputs)


def offers(suite: Suite, judge: Judge, sessions: Iterable[StoredSession]) -> dict[str, Offer]:
    cases = {case.id: case for case in suite.kept if judge.is_asked_on(case)}
    found: dict[str, Offer] = {}
    for session in sessions:
        # A session is no example of a case whose request has been edited since.
        if (case := cases.get(session.key.task)) and session.statement.startswith(case.trigger):
            known = judge.about(case).given | session.inputs
            name = example_id(judge, known)
            inputs: dict[str, Any] = {each: known[each] for each in judge.inputs}
            found.setdefault(name, Offer(name, case, session, inputs))
    return found


def best_first(waiting: Sequence[Offer], labels: Collection[Label], most: int) -> list[Offer]:
    """The offers whose labels are expected to narrow the two rates' intervals most.

    An interval narrows with the root of its labels, so the rarer label is worth more. The chance
    of each is learnt from the labels on the same variant and case. It never depends on the judge's
    answer, since choosing sessions by that would bias both rates.
    """
    seen, said_yes = Counter[object](), Counter[object]()
    for each in labels:
        for group in (each.variant, each.checks_passed), each.task:
            seen[group] += 1
            said_yes[group] += bool(each.label)

    def chance_of_yes(offer: Offer) -> float:
        session = offer.session
        chance = _PRIOR[session.checks_passed]
        for group, weight in ((session.key.variant, session.checks_passed), 2), (offer.case.id, 4):
            chance = (said_yes[group] + weight * chance) / (seen[group] + weight)
        return chance

    # Ids are digests, so ties fall in no order that means anything.
    ranked = sorted(waiting, key=lambda offer: (chance_of_yes(offer), offer.id))
    yes = float(sum(bool(each.label) for each in labels))
    no, chosen = len(labels) - yes, list[Offer]()
    while ranked and len(chosen) < most:
        chosen.append(offer := ranked.pop(-1 if yes <= no else 0))
        yes, no = yes + chance_of_yes(offer), no + 1 - chance_of_yes(offer)
    return chosen
