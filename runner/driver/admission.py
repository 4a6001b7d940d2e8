"""Which session starts next: by the schedule, the cap and each variant's rehearsal."""

from fairtrial.runner.agents.pricing import worst_case
from fairtrial.runner.driver.cap import CapPlanner
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.driver.rehearsal import Rehearsal
from fairtrial.runner.driver.schedule import Schedule
from fairtrial.runner.driver.spending import Spending
from fairtrial.runner.driver.work_left import WorkLeft
from fairtrial.runner.store.rows import Attempt, SessionKey


class Admission:
    def __init__(self, plan: Plan, left: WorkLeft, spending: Spending) -> None:
        self._spending, variants = spending, plan.assignment.lineup.variants
        still_wanted = plan.early_stop.wanted if plan.early_stop else lambda _: True
        self._wanted = lambda key: key in left.ungraded or still_wanted(key)
        # Stored work comes first, since grading it needs no money.
        order = sorted(left.sessions, key=lambda key: key not in left.ungraded)
        self.schedule = Schedule(order, self._wanted)
        self.paid = {name for name, variant in variants.items() if variant.models}
        proven = (row.variant for row in left.kept if row.has_work)
        self.rehearsal = Rehearsal(self.paid, proven, spending.calls_served)
        with_agent = (key for key in order if not (key in left.ungraded or plan.predictions))
        self._cap = CapPlanner(spending, with_agent, _worst_cases(plan), self._wanted)
        for row in left.kept if plan.spending.max_cost is not None else ():
            self._cap.learn(row.key, row.cost if row.has_work else None)
        for key, attempt in left.ungraded.items():
            self._cap.learn(key, attempt.cost)
        self._has_work = {*left.ungraded, *plan.predictions}
        # Sessions that wait for the cap's approval, and those that need none and have not begun.
        self._unapproved: dict[SessionKey, None] = {}
        self._due = self._has_work.intersection(order)
        self._stopped = 0

    @property
    def left(self) -> int:
        return self.schedule.left + len(self._unapproved) + self._stopped

    @property
    def out_of_money(self) -> bool:
        return bool(self._unapproved) and not any(map(self._wanted, self._due))

    def next_session(self, running: int, slots: int, lead: int | None) -> SessionKey | None:
        for released in self.rehearsal.released():
            self.again(released)
        # A session that waits for a rehearsal keeps its slot, so that no variant runs far ahead.
        while (taken := running + self.rehearsal.held) < slots:
            self._approve_a_block(idle=not taken)
            if self.out_of_money or (key := self.schedule.next_session(lead)) is None:
                break
            self._due.discard(key)
            if key in self._has_work:
                return key
            if not self._cap.is_approved(key):
                self._unapproved[key] = None
            elif not self.rehearsal.holds(key):
                return key
        return None

    def worked(self, attempt: Attempt) -> None:
        """Called before the session is settled."""
        key = attempt.key
        self._has_work.add(key)
        self._cap.learn(key, attempt.cost or self._spending.spent_by(key))
        self.rehearsal.worked(key)

    def again(self, key: SessionKey, *, first: bool = False) -> None:
        self._due.add(key)
        self.schedule.session_again(key, first=first)

    def leave_for_later(self, key: SessionKey) -> None:
        """The session stays to be run, but not by this driver."""
        self._cap.drop(key)
        self._stopped += 1

    def exclude(self, key: SessionKey) -> None:
        self._cap.drop(key)
        self._due.discard(key)

    def _approve_a_block(self, *, idle: bool) -> None:
        if first := next(iter(self._unapproved), None):
            block = self._cap.approve(first, alone=idle and self.out_of_money)
            self._due.update(block)
            for key in reversed(block):
                if key in self._unapproved:
                    del self._unapproved[key]
                    self.again(key, first=True)


def _worst_cases(plan: Plan) -> dict[str, float]:
    if plan.spending.max_cost is None:
        return {}
    limits, variants = plan.assignment.preparer.limits, plan.assignment.lineup.variants
    costs = {name: worst_case(variant, limits).cost for name, variant in variants.items()}
    return {name: cost for name, cost in costs.items() if cost is not None}
