"""What awaits a reviewer, and the records that their answers become."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.runner.authoring import drafts, journal
from fairtrial.runner.authoring.case import Case, Drop, now
from fairtrial.runner.authoring.exhibits import (
    Exhibit,
    case_exhibits,
    difference,
    observed,
    request_exhibits,
)
from fairtrial.runner.authoring.judge import Judge
from fairtrial.runner.authoring.labels import Label, add_label, read_labels
from fairtrial.runner.authoring.review.sessions import (
    Offer,
    StoredSession,
    best_first,
    offers,
    stored_sessions,
)
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.store.folder import RunFolder

CASES = "cases"
_IS_IT_RIGHT = "Is this what should happen?"
_DID_IT_DO_RIGHT = "This is what the recorded agent did. Is it what should happen?"
# A judge's inputs that every session's exhibits show anyway.
_ALWAYS_SHOWN = ("trigger", "inputs", "followups", "output", "start_world", "end_world")


@dataclass(frozen=True)
class Item:
    """One thing to answer. Its id covers what is shown, so no answer outlives an edit."""

    id: str
    # CASES, or `judge/NAME`.
    queue: str
    title: str
    facts: str
    question: str
    exhibits: list[Exhibit]
    # Why it cannot be confirmed as it stands, or what its screen found.
    problem: str | None = None
    # For a draft: the expected end state that confirming it would record.
    proposal: dict[str, Any] | None = None


class Reviewer:
    """A person at work on a suite. Runs are read once, and the suite again for each `Desk`."""

    def __init__(self, suite: Suite, name: str, runs: Sequence[Path | str] = ()) -> None:
        self.path, self.name = suite.path, name.strip()
        self._runs = [RunFolder(Path(run)) for run in runs or journal.runs(suite)]

    @cached_property
    def sessions(self) -> list[StoredSession]:
        return list(stored_sessions(self._runs))


class Desk:
    """The suite as it stands now."""

    def __init__(self, reviewer: Reviewer) -> None:
        self.reviewer, self.suite = reviewer, Suite(reviewer.path)
        self.judges = {f"judge/{name}": judge for name, judge in self.suite.judges.items()}
        self._offered: dict[str, dict[str, Offer]] = {}

    @property
    def queues(self) -> list[str]:
        return [CASES, *self.judges]

    def progress(self, queue: str) -> str:
        if queue == CASES:
            return f"{len(self._unread)} to read"
        labels = read_labels(self.suite, self.judges[queue])
        yes = sum(bool(each.label) for each in labels.values())
        left = len(self._offers(queue).keys() - labels)
        return f"{yes} yes, {len(labels) - yes} no, {left} unlabelled"

    def waiting(self, queue: str, most: int, skipped: Collection[str] = ()) -> Iterator[Item]:
        if queue == CASES:
            yield from map(self.item, [name for name in self._unread if name not in skipped][:most])
            return
        labels = read_labels(self.suite, self.judges[queue])
        left = [
            offer
            for offer in self._offers(queue).values()
            if offer.id not in labels and f"{queue}/{offer.id}" not in skipped
        ]
        for offer in best_first(left, labels.values(), most):
            yield self.item(f"{queue}/{offer.id}")

    def item(self, name: str) -> Item:
        subject = self._subject(name)
        if isinstance(subject, Offer):
            queue = name.rpartition("/")[0]
            return _session_item(name, queue, self.judges[queue], subject)
        if isinstance(subject, Case):
            problem = subject.screen.problem if subject.screen else None
            facts, exhibits = _facts(subject.content), case_exhibits(subject.content)
            return Item(name, CASES, subject.id, facts, _IS_IT_RIGHT, exhibits, problem)
        fields, problem = drafts.draft_fields(subject), None
        proposal = drafts.as_recorded(fields)
        try:
            drafts.confirmable(self.suite, subject.stem, proposal)
        except InputError as error:
            problem = str(error)
        question = (
            _IS_IT_RIGHT if proposal == fields.get("expected_end_state") else _DID_IT_DO_RIGHT
        )
        exhibits = case_exhibits(fields | {"expected_end_state": proposal})
        if calls := drafts.draft_notes(fields).get("agent_did"):
            exhibits.append(Exhibit.of("The agent's calls", calls, "world"))
        facts = f"draft, {_facts(fields)}"
        return Item(name, CASES, subject.stem, facts, question, exhibits, problem, proposal)

    def recording(
        self, name: str, answer: bool | None, reason: str = "", expected: object = None
    ) -> Callable[[], object]:
        """Checks an answer, and returns the call that records it. None takes an answer back.

        For a case, yes records a reading and no drops it. `expected` mends a draft's end state.
        """
        subject, suite, by = self._subject(name), self.suite, self.reviewer.name
        if not by:
            raise InputError("--by: name the person who reviews")
        if isinstance(subject, Offer):
            judge, session = self.judges[name.rpartition("/")[0]], subject.session
            origin = session.key._asdict() | {"checks_passed": session.checks_passed}
            given = {"at": now(), "by": by, "of": judge.version, "inputs": subject.inputs}
            return partial(add_label, suite, judge, Label(label=answer, **origin, **given))
        if answer is False and not reason.strip():
            raise InputError("a case is dropped only with a reason")
        drop = Drop(at=now(), reason=reason.strip(), by=by) if answer is False else None
        if isinstance(subject, Case):
            if answer:
                return partial(suite.record, subject, "reading", subject.reading_by(by))
            field = "dropped" if drop or subject.dropped else "reading"
            return partial(suite.record, subject, field, drop)
        if not answer:
            return partial(drafts.drop_draft, suite, subject.stem, drop)
        proposal = drafts.as_recorded(drafts.draft_fields(subject))
        case = drafts.confirmable(suite, subject.stem, proposal if expected is None else expected)
        return partial(drafts.confirm_draft, suite, case, by, is_read=True)

    def current_id(self, name: str) -> str:
        """Confirming a draft makes it a case, which has another id."""
        stem = name.rpartition("/")[0]
        return next((each for each in self._cases if each.rpartition("/")[0] == stem), name)

    def is_confirmed(self, name: str) -> bool:
        """Whether this was a draft that has since become a case, and is read as it now stands."""
        case = self._cases.get(self.current_id(name))
        was_a_draft = isinstance(case, Case) and case.provenance.confirmed_by and case.is_read
        return bool(was_a_draft) and name not in self._cases

    def _subject(self, name: str) -> Case | Path | Offer:
        queue, _, version = name.rpartition("/")
        found = self._offers(queue).get(version) if queue in self.judges else self._cases.get(name)
        if found is None:
            hint = "; --run names the run that it came from" if queue in self.judges else ""
            raise InputError(f"{name} is unknown, or has changed since it was shown{hint}")
        return found

    @cached_property
    def _cases(self) -> dict[str, Case | Path]:
        found: dict[str, Case | Path] = {}
        for file in self.suite.draft_files:
            with suppress(InputError):  # `validate` names a draft that cannot be read.
                fields = drafts.draft_fields(file)
                shown = [fields | {"draft": None}, drafts.as_recorded(fields)]
                found[f"case/{file.stem}/{digest(shown)[:8]}"] = file
        return found | {f"case/{c.id}/{digest(c.content)[:8]}": c for c in self.suite.cases}

    @cached_property
    def _unread(self) -> list[str]:
        return [
            name
            for name, each in self._cases.items()
            if not (
                (each.is_read or each.dropped)
                if isinstance(each, Case)
                else drafts.is_dropped(each)
            )
        ]

    def _offers(self, queue: str) -> dict[str, Offer]:
        if queue not in self._offered:
            self._offered[queue] = offers(self.suite, self.judges[queue], self.reviewer.sessions)
        return self._offered[queue]


def _facts(case: dict[str, Any]) -> str:
    modes = case.get("failure_modes")
    probes = ", ".join(map(str, modes)) if isinstance(modes, list) and modes else "nothing"
    return f"{case.get('category')}, {case.get('set')}; probes {probes}"


def _session_item(name: str, queue: str, judge: Judge, offer: Offer) -> Item:
    """The variant and the verdict are left out too, since either could sway the label."""
    given = offer.session.inputs
    start, end = observed(given["start_world"]), observed(given["end_world"])
    exhibits = [
        *request_exhibits(offer.case.content),
        Exhibit.of("What changed", difference(start, end), "diff"),
        Exhibit.of("The agent's reply", given["output"].strip() or "(none)"),
        *(Exhibit.of(k, value) for k, value in offer.inputs.items() if k not in _ALWAYS_SHOWN),
        Exhibit.of("World before", start, "world"),
        Exhibit.of("World after", end, "world"),
    ]
    facts = f"a session, for the judge {judge.id}"
    return Item(name, queue, offer.case.id, facts, " ".join(judge.question.split()), exhibits)
