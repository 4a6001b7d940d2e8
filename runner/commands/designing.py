"""Which of a run's sessions are run and in what order, and what its report must know of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairtrial.errors import InputError
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.task_order import shuffled
from fairtrial.runner.store.designs import Design, EarlierLook
from fairtrial.runner.store.folder import ROWS
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import SessionKey

if TYPE_CHECKING:
    from fairtrial.runner.driver.baseline_from import BorrowedRows
    from fairtrial.runner.driver.early_stop import EarlyStop

# With fewer tasks no verdict is possible, so a look at them spends no error.
_FEWEST_TASKS_FOR_A_VERDICT = 6


@dataclass(frozen=True)
class DesignedRun:
    manifest: Manifest
    order: Sequence[SessionKey]
    early_stop: "EarlyStop | None"
    borrowed: "BorrowedRows | None"


def design_run(request: Request, manifest: Manifest) -> DesignedRun:
    decisions, names = request.options.decisions, list(manifest.variants)
    if request.factorial and (decisions.stop_early or decisions.baseline_from):
        raise InputError("--factors takes neither --stop-early nor --baseline-from")
    designs = _with_this_look(request, manifest)

    def record(name: str, **facts: object) -> None:
        designs[name] = designs.get(name, Design()).model_copy(update=facts)

    for name in request.factorial.keys() & manifest.variants:
        record(name, factorial=request.factorial[name])
        manifest = _with_base_in_definition(request, manifest, name)
    if borrowed := _borrowed(request, manifest, designs.get(manifest.baseline, Design())):
        record(manifest.baseline, stored=borrowed.record)

    early_stop = None
    if decisions.stop_early:
        early_stop, one_trial = _early_stop(request, manifest, designs)
        order = list(early_stop.order())
        if one_trial:
            record(manifest.baseline, one_trial=True)
    else:
        # Each task's sessions run together, so that its image is fetched once. Variants alternate,
        # so that a change over time affects them alike.
        order = [
            SessionKey(task, name, trial + 1)
            for task in shuffled(manifest.tasks, decisions.seed)
            for trial in range(manifest.trials)
            for name in names
        ]
    if borrowed and early_stop:
        # The check comes first, or the run could stop before it.
        checked = {(task, manifest.baseline) for task in borrowed.record.rerun}
        order.sort(key=lambda key: (key.task, key.variant) not in checked)
    return DesignedRun(
        manifest.model_copy(update={"designs": designs}), order, early_stop, borrowed
    )


def _with_this_look(request: Request, wanted: Manifest) -> dict[str, Design]:
    """The stored designs, with a look added if a run that reported a comparison is to go on."""
    stored, options = request.stored, request.options
    if not stored or not options.run.out:
        return {}
    grows = wanted.tasks.keys() - stored.tasks.keys() or wanted.trials > stored.trials
    overruled = not options.decisions.stop_early and any(
        s["saved"] for s in stored.stopped.values()
    )
    rows = options.run.out / ROWS
    compared = len(stored.variants) > 1 and len(stored.tasks) >= _FEWEST_TASKS_FOR_A_VERDICT
    if not ((grows or overruled) and compared and rows.exists() and rows.stat().st_size):
        return dict(stored.designs)
    look = EarlierLook(tasks=len(stored.tasks), trials=stored.trials)
    designs = {name: stored.designs.get(name, Design()) for name in stored.variants}
    return {
        name: design.model_copy(update={"earlier_looks": (*design.earlier_looks, look)})
        for name, design in designs.items()
    }


def _with_base_in_definition(request: Request, manifest: Manifest, name: str) -> Manifest:
    """A design's rows depend on the variant with its factors off, as well as on."""
    row, planned = request.factorial[name], manifest.variants[name]
    base = dict(request.resolve([row.base]).variants[row.base].definition)
    definition = planned.definition | {"factors": list(row.factors), "without them": base}
    variants = manifest.variants | {name: planned.model_copy(update={"definition": definition})}
    return manifest.model_copy(update={"variants": variants})


def _borrowed(request: Request, manifest: Manifest, design: Design) -> "BorrowedRows | None":
    path, out = request.options.decisions.baseline_from, request.options.run.out
    # Once its rows are copied, a run can resume without the one that they came from.
    if not path or (design.stored and not path.exists()):
        return None
    if out and path.resolve() == out.resolve():
        raise InputError("--baseline-from: that is this run's own folder; name an earlier run")
    if manifest.baseline not in manifest.variants:
        return None
    from fairtrial.runner.driver.baseline_from import borrow_baseline

    return borrow_baseline(path, manifest, design.stored)


def _early_stop(
    request: Request, manifest: Manifest, designs: dict[str, Design]
) -> tuple["EarlyStop", bool]:
    """Also says whether it follows the one-trial design."""
    from fairtrial.runner.driver.early_stop import EarlyStop, StoppingPlan, suits_one_trial_design
    from fairtrial.stats.verdicts import significance_level

    stored, decisions, baseline = request.stored, request.options.decisions, manifest.baseline
    if baseline not in manifest.variants:
        raise InputError(f"--stop-early needs the baseline, {baseline}, in --variants")
    design = designs.get(baseline, Design())
    groups = {name: task.group for name, task in manifest.tasks.items() if task.group}
    # A run keeps the rule that it began with, so that resuming it pays for nothing new.
    began_in_rounds = stored and stored.settings.get("stop_early") and not design.one_trial
    suitable = suits_one_trial_design(len(manifest.tasks), manifest.trials, groups.values())
    one_trial = suitable and not began_in_rounds
    plan = StoppingPlan(
        tasks=list(manifest.tasks),
        variants=list(manifest.variants),
        baseline=baseline,
        trials=manifest.trials,
        groups=groups,
        one_trial_design=one_trial,
        stored_baseline=bool(design.stored),
        earlier=_earlier_systems(request) if one_trial else (),
        alpha=significance_level(1 + len(design.earlier_looks)),
    )
    return EarlyStop(plan, decisions), one_trial


def _earlier_systems(request: Request) -> list[dict[str, float]]:
    from fairtrial.runner.report.results import load
    from fairtrial.runner.report.sample import Arrays

    decisions, out = request.options.decisions, request.options.run.out
    pilot = decisions.pilot or decisions.baseline_from
    # A prediction made from this run's own results would be no prediction.
    if not pilot or (out and pilot.resolve() == out.resolve()):
        return []
    arrays = Arrays(load(pilot))
    graded = (arrays.sample(name).graded for name in arrays.results.variants)
    return [dict(zip(own.task_names, own.scores().means, strict=True)) for own in graded]
