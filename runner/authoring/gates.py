"""The gates that a suite passes before its numbers deserve trust, and the next step toward each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from fairtrial.errors import InputError
from fairtrial.runner.authoring.allocation import allocate, fillings, read_allocation
from fairtrial.runner.authoring.problems import current_screen, refused_checks
from fairtrial.runner.authoring.suite import Suite
from fairtrial.runner.authoring.validation import validate
from fairtrial.text import listed

GateName = Literal["allocation", "validation", "screening", "checks", "judges"]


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
    dropped, total = len(suite.cases) - len(suite.kept), len(suite.cases)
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
    if blocks := [remark.text for remark in validate(suite) if remark.blocks]:
        return GateStatus("not met", listed(blocks, 1), "validate")
    if not suite.kept:
        return GateStatus("not met", "there are no cases", "draft TRACE")
    return GateStatus("met", f"{len(suite.kept)} cases valid")


def _screening(suite: Suite) -> GateStatus:
    if not suite.kept:
        return GateStatus("not met", "there are no cases", "draft TRACE")
    if names := [case.id for case in suite.kept if not current_screen(suite, case)]:
        return GateStatus("not met", f"unscreened, or edited since: {listed(names)}", "screen")
    if names := [case.id for case in suite.kept if case.screen and case.screen.problem]:
        mend = f"screen --case {names[0]}"
        return GateStatus("not met", f"to mend or drop: {listed(names)}", mend)
    if names := [c.id for c in suite.cases if c.dropped and not c.dropped.reason.strip()]:
        explain = f"screen --drop {names[0]} --reason TEXT"
        return GateStatus("not met", f"dropped without a reason: {listed(names)}", explain)
    if names := [case.id for case in suite.kept if not case.is_read]:
        read = f"screen --read-by NAME --case {names[0]}"
        return GateStatus("not met", f"screened, but read by nobody: {listed(names)}", read)
    return GateStatus("met", f"all screened and read; {drop_rate(suite)}")


def _checks(suite: Suite) -> GateStatus:
    checked = {judge.failure_mode for judge in suite.judges.values()} | set(suite.code_checks)
    modes = suite.definition.failure_modes
    if bare := [n for n, m in modes.items() if not (m.monitor_only or m.checks or n in checked)]:
        return GateStatus("not met", f"write a check for {listed(bare)}", "screen")
    if fooled := list(refused_checks(suite)):
        detail = f"trusts the agent's claim: {listed(fooled)}"
        return GateStatus("not met", detail, "screen")
    screens = [current_screen(suite, case) for case in suite.kept]
    if not all(screens):
        return GateStatus("not met", "not yet tried against a bare claim of success", "screen")
    if not (watching := sorted({name for s in screens if s for name in s.saw_world})):
        return GateStatus("not met", "no check was seen to look at side effects", "screen")
    return GateStatus("met", f"every failure mode is covered; side effects: {listed(watching)}")


def _judges(suite: Suite) -> GateStatus:
    if not suite.judges:
        return GateStatus("n/a", "there are no judges")
    for name, judge in suite.judges.items():
        if judge.trusted_model is None:
            measured = judge.calibration
            why = "is not calibrated"
            if measured:
                edited = measured.of != judge.version
                why = "was edited since" if edited else f"falls short: {measured.shortfall}"
            return GateStatus(
                "not met", f"{name} {why}", f"calibrate {name} --labels FILE --judge-model MODEL"
            )
    return GateStatus("met", f"calibrated: {listed(suite.judges)}")


_GATES: dict[GateName, Callable[[Suite], GateStatus]] = {
    "allocation": _allocation,
    "validation": _validation,
    "screening": _screening,
    "checks": _checks,
    "judges": _judges,
}
