"""The gates that a suite passes before its numbers deserve trust, and the next step toward each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import allocate, fillings, read_allocation
from fairtrial.runner.authoring.drafts import is_dropped
from fairtrial.runner.authoring.labels import FEWEST_LABELS, read_labels
from fairtrial.runner.authoring.problems import (
    NEVER_ASKED,
    current_screen,
    has_older_screen,
    is_screened,
    refused_checks,
)
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import blocks
from fairtrial.text import listed

GateName = Literal["allocation", "validation", "screening", "checks", "judges"]

_REVIEW = "review --by NAME"


@dataclass(frozen=True)
class GateStatus:
    state: Literal["met", "not met", "n/a"]
    detail: str
    # What follows `fairtrial cases`.
    next_command: str | None = None


def gates(suite: Suite) -> dict[GateName, GateStatus]:
    found = {}
    for name, judge_gate in _GATES.items():
        try:
            found[name] = judge_gate(suite)
        except InputError as error:
            found[name] = GateStatus("not met", str(error), "validate")
    return found


def drop_rate(suite: Suite) -> str:
    drafts = 0
    with suppress(InputError):  # `validate` names a draft that cannot be read.
        drafts = sum(map(is_dropped, suite.draft_files))
    dropped, total = len(suite.cases) - len(suite.kept) + drafts, len(suite.cases) + drafts
    return f"{dropped} of {total} cases dropped ({dropped / max(total, 1):.0%})"


def uncovered_taxonomy(suite: Suite) -> list[str]:
    covered = {entry for case in suite.kept for entry in case.taxonomy_entries}
    return [entry for entry in suite.definition.taxonomy if entry not in covered]


def _allocation(suite: Suite) -> GateStatus:
    saved = read_allocation(suite)
    if saved is None:
        return GateStatus("not met", "the suite has not been sized", "allocate --write")
    # The owner may raise a target by hand.
    targets = {(cell.category, cell.set): cell.target for cell in saved.cells}
    if any(targets.get((c.category, c.set), -1) < c.target for c in allocate(suite).cells):
        return GateStatus("not met", "the categories have changed since", "allocate --write")
    short = [filling for filling in fillings(suite, saved) if filling.short]
    if unmarked := [f"{f.cell.category} {f.cell.set}" for f in short if not f.cell.mark]:
        next_command = "allocate --mark-short scheduled --reason TEXT"
        return GateStatus("not met", f"to fill or mark: {listed(unmarked)}", next_command)
    return GateStatus("met", f"{len(saved.cells) - len(short)} cells filled, {len(short)} marked")


def _validation(suite: Suite) -> GateStatus:
    if found := [remark.text for remark in blocks(suite)]:
        return GateStatus("not met", listed(found, 1), "validate")
    if not suite.kept:
        return _no_cases(suite)
    return GateStatus("met", f"{len(suite.kept)} cases valid")


def _no_cases(suite: Suite) -> GateStatus:
    if suite.draft_files:
        return GateStatus("not met", "there are only drafts", _REVIEW)
    return GateStatus("not met", "there are no cases", "draft TRACES")


def _screening(suite: Suite) -> GateStatus:
    if not suite.kept:
        return _no_cases(suite)
    if names := [case.id for case in suite.kept if not current_screen(suite, case)]:
        return GateStatus("not met", f"unscreened, or edited since: {listed(names)}", "screen")
    if names := [case.id for case in suite.kept if has_older_screen(case)]:
        return GateStatus("not met", f"screened by an earlier version: {listed(names)}", "screen")
    if names := [case.id for case in suite.kept if not is_screened(suite, case)]:
        mend = f"screen --case {names[0]}"
        return GateStatus("not met", f"to mend or drop: {listed(names)}", mend)
    if names := [c.id for c in suite.cases if c.dropped and not c.dropped.reason.strip()]:
        explain = f"screen --drop {names[0]} --reason TEXT"
        return GateStatus("not met", f"dropped without a reason: {listed(names)}", explain)
    if names := [case.id for case in suite.kept if not case.is_read]:
        return GateStatus("not met", f"screened, but read by nobody: {listed(names)}", _REVIEW)
    return GateStatus("met", f"all screened and read; {drop_rate(suite)}")


def _checks(suite: Suite) -> GateStatus:
    checked = {judge.failure_mode for judge in suite.judges.values()} | set(suite.code_checks)
    modes = suite.definition.failure_modes
    if bare := [n for n, m in modes.items() if not (m.monitor_only or m.checks or n in checked)]:
        return GateStatus("not met", f"write a check for {listed(bare)}", "screen")
    if fooled := list(refused_checks(suite)):
        detail = f"trusts the agent's claim: {listed(fooled)}"
        return GateStatus("not met", detail, "screen")
    if not suite.kept:
        return _no_cases(suite)
    screens = [current_screen(suite, case) for case in suite.kept]
    if not all(screens):
        return GateStatus("not met", "not yet tried against a bare claim of success", "screen")
    if not (watching := sorted({name for s in screens if s for name in s.saw_world})):
        return GateStatus("not met", "no check was seen to look at side effects", "screen")
    return GateStatus("met", f"every failure mode is covered; side effects: {listed(watching)}")


def _judges(suite: Suite) -> GateStatus:
    if not suite.judges:
        return GateStatus("n/a", "there are no judges")
    if not suite.kept:
        return _no_cases(suite)
    for name, judge in suite.judges.items():
        if name in suite.idle_judges:
            return GateStatus("not met", f"{name} {NEVER_ASKED}")
        if judge.doubt:
            labels = [each.label for each in read_labels(suite, judge).values()]
            is_labelled = min(labels.count(True), labels.count(False)) >= FEWEST_LABELS
            if is_labelled:
                step = f"calibrate {name} --judge-model MODEL"
                return GateStatus("not met", f"{name} {judge.doubt}", step)
            advice = "run the agent, and label its sessions"
            return GateStatus("not met", f"{name} {judge.doubt}; {advice}", _REVIEW)
    return GateStatus("met", f"calibrated: {listed(suite.judges)}")


_GATES: dict[GateName, Callable[[Suite], GateStatus]] = {
    "allocation": _allocation,
    "validation": _validation,
    "screening": _screening,
    "checks": _checks,
    "judges": _judges,
}
