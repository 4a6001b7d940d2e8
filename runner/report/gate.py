"""The regression gate: each variant against the same variant in a saved run."""

import numpy as np

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.identity import unlike_conditions
from fairtrial.runner.report.authored import gate_doubt, ungated_cases
from fairtrial.runner.report.costs import tokens_change, tokens_per_session_change
from fairtrial.runner.report.findings import GateCheck, GateResult, Status
from fairtrial.runner.report.imported.caveats import source_notes, unlike_limits
from fairtrial.runner.report.model import Totals
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Arrays, Sample
from fairtrial.stats.intervals import points_per_unit
from fairtrial.stats.paired import Method
from fairtrial.text import count, listed

# Keeps a loss of exactly the tolerance from exceeding it by a rounding error.
_SLACK = 1e-9
_ONE_SIDED_ALPHA = 0.10
# With fewer tasks, even losing every one would not be significant.
_FEWEST_TASKS = 4
_UNCOMPARED = "The saved run lacks this variant, so it was not compared."


def check_gate(
    results: Results, totals: Totals, saved: Results, options: DecisionOptions
) -> GateResult:
    tasks = sorted({*results.column("task"), *saved.column("task")})
    new, old = Arrays(results, tasks), Arrays(saved, tasks)
    before, now = dict(saved.task_hashes), dict(results.task_hashes)
    changed = sorted({key[0] for key in now.keys() & before if now[key] != before[key]})
    ungated = ungated_cases(results, saved)
    left_out = [*changed, *(task for cases in ungated.values() for task in cases)]
    counted, was_counted = (~side.on_tasks(left_out) for side in (new, old))
    new.range = old.range = min(new.range[0], old.range[0]), max(new.range[1], old.range[1])
    for side in (new, old):
        # An agent must not slip through by breaking the check instead of failing it.
        side.count_as_failures(side.in_scope("patch"))

    partners = _partners(results, saved)
    sampled = any(run.manifest.settings.get("sample") for run, _ in results.runs)
    checks, thin, scant = [], [], []
    for name in (name for name in results.variants if not results.design(name).factorial):
        if name not in partners:
            checks.append(GateCheck(name, "ok", _UNCOMPARED))
            continue
        ours, theirs = new.before_stopping(name), old.before_stopping(partners[name])
        usable = new.sample(name).within(counted), old.sample(partners[name]).within(was_counted)
        checks.append(check := _check(name, *usable, options))
        if check.tasks and _is_thin(ours.within(counted), theirs.within(was_counted), check.tasks):
            thin.append(name)
        # A random sample stands for the whole suite. Any other small part of it does not.
        partial = not (sampled or results.last_look(name)) and check.tasks * 2 < len(
            usable[1].graded.tasks
        )
        if check.tasks and (partial or check.tasks < _FEWEST_TASKS):
            scant.append(name)
    notes = list(unlike_conditions([run for run, _ in saved.runs + results.runs]))
    notes += [*unlike_limits(saved.imported | results.imported), *source_notes(saved.imported)]
    if renamed := [(new, old) for new, old in partners.items() if not new.endswith(old)]:
        notes.append("{} is compared with the saved {}.".format(*renamed[0]))
    if any(saved.column("simulated")):
        notes.append("The saved run used a SIMULATED MODEL.")
    if dropped := [name for name in saved.variants if name not in partners.values()]:
        notes.append(f"Only in the saved run: {', '.join(dropped)}.")
    if changed:
        notes.append(f"Left out, because their content changed: {listed(changed)}.")
    notes += [f"Left out: {count(len(own), f'{state} case')}." for state, own in ungated.items()]
    if one_sided := set(results.column("task")) ^ set(saved.column("task")):
        notes.append(f"Left out, because only one run has them: {listed(sorted(one_sided))}.")
    doubt = None
    if thin:
        doubt = f"exclusions took over a fifth of {listed(thin)}"
    elif scant:
        doubt = f"{listed(scant)} ran under {_FEWEST_TASKS} of the saved tasks, or under half"
    in_both = len(tasks) - len(one_sided)
    if in_both / 2 < len(changed) < in_both:
        doubt = f"{len(changed):,} of the {in_both:,} tasks in both runs have changed, over half"
    doubt = gate_doubt(results, saved) or doubt
    return GateResult(str(options.gate), checks, notes, *_result(checks, totals, doubt))


def _partners(results: Results, saved: Results) -> dict[str, str]:
    """Each variant's name in the saved run. Here it may have been named after its source."""
    # Other tools name a variant after its model or its file, which may be just what changed.
    if len(results.variants) == len(saved.variants) == 1 and (results.imported or saved.imported):
        return {results.variants[0]: saved.variants[0]}
    own = {name: original for names in results.names for original, name in names.items()}
    options = ((name, partner) for name in results.variants for partner in (own[name], name))
    return {name: partner for name, partner in options if partner in saved.variants}


def _is_thin(new: Sample, old: Sample, compared: int) -> bool:
    """Whether exclusions, on either side, took over a fifth of what there was to compare."""
    in_both = len({*new.tasks} & {*old.tasks})
    return len(new.graded) * 5 < len(new) * 4 or compared * 5 < in_both * 4


def _check(name: str, new: Sample, old: Sample, options: DecisionOptions) -> GateCheck:
    pair, method = new.paired_with(old), Method(options.method == "bootstrap", options.seed)
    if not (delta := method.delta(pair)):
        return GateCheck(name, "no data", "It has no graded task in common with the saved run.")
    scale = points_per_unit(pair.variant.range)
    tolerance = options.gate_tol / scale + _SLACK
    # Each problem, and whether it is beyond chance.
    problems: list[tuple[str, bool]] = []
    if -delta.value > tolerance:
        loss = f"It lost {-delta.value * scale:.1f} points, over the {options.gate_tol:g} allowed"
        problems.append((loss, method.p_value(pair) / 2 < _ONE_SIDED_ALPHA))
    per_solved, per_session = tokens_change(new, old), tokens_per_session_change(new, old)
    for unit, rise in {"session": per_session, "solved task": per_solved}.items():
        if rise and rise.value > options.gate_cost / 100 + _SLACK:
            more = f"{rise.value:.0%} more tokens, over the {options.gate_cost:g}% allowed"
            problems.append((f"A {unit} takes {more}", rise.low > 0))
    failures = [f"{problem}." for problem, shown in problems if shown]
    warnings = [f"{problem}, but that may be chance." for problem, shown in problems if not shown]
    if _lacks_counts(new.graded, old.graded):
        unchecked = "Over a fifth of its tasks lack token counts, so their cost was not compared."
        (failures if options.gate_strict else warnings).append(unchecked)
    drop = _largest_drop(new.graded, old.graded, -delta.low)
    if options.gate_strict and drop > tolerance:
        failures.append(f"--gate-strict needs a drop over {options.gate_tol:g} to be ruled out.")
    unseen = f"Largest drop that it cannot rule out: {max(0, drop) * scale:.1f} points."
    status: Status = "FAIL" if failures else "warning" if warnings else "ok"
    note = " ".join([*failures, *warnings, unseen])
    return GateCheck(name, status, note, len(pair.shared), delta, per_solved, per_session)


def _largest_drop(new: Sample, old: Sample, on_shared_tasks: float) -> float:
    """Over all the saved run's tasks. One that was not run again may have lost its whole score."""
    saved = old.scores()
    drops = np.where(np.isin(old.tasks, new.tasks), on_shared_tasks, saved.means - saved.range[0])
    return float(np.average(drops, weights=saved.weights))


def _lacks_counts(new: Sample, old: Sample) -> bool:
    """A count of zero, where the saved run spent tokens, means that the agent was not metered."""
    metered, before = ({*side.where(side.numbers("tokens") > 0).tasks} for side in (new, old))
    wanted = before & {*new.tasks}
    return len(wanted - metered) * 5 > len(wanted)


def _result(checks: list[GateCheck], totals: Totals, doubt: str | None) -> tuple[str, int]:
    wanted = totals.planned - totals.saved
    missing = wanted - totals.passed - totals.failed
    if missing * 5 > wanted:
        why = f"{missing:,} of {count(wanted, 'session')} were excluded or not run, over a fifth"
        return f"The gate cannot decide: {why}.", 3
    if failed := [check.variant for check in checks if check.status == "FAIL"]:
        return f"The gate failed for {listed(failed)}.", 1
    if doubt:
        return f"The gate cannot decide: {doubt}.", 3
    if any(check.status == "no data" for check in checks):
        return "The gate cannot decide: there is no task in common.", 2
    if not any(check.tasks for check in checks):
        return "The gate cannot decide: there is no variant in common.", 2
    return "The gate passed.", 0
