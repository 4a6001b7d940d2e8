"""The main job: every task × variant × trial."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.images import official
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.commands.selection import all_problems, narrow
from fairtrial.runner.config.loading import load_recipes_for
from fairtrial.runner.config.options import Settings
from fairtrial.runner.driver.execution import Plan
from fairtrial.runner.driver.lineup import resolve_lineup
from fairtrial.runner.driver.resume import new_manifest
from fairtrial.runner.sandbox.choose import choose_sandbox
from fairtrial.runner.store.folder import MANIFEST
from fairtrial.runner.store.manifest import PlannedVariant
from fairtrial.runner.store.rows import SessionKey
from fairtrial.suites.load import is_hub_name
from fairtrial.suites.task import Problem

MAX_SESSIONS = 5_000_000


def plan_run(settings: Settings, say: Callable[[str], None]) -> Plan:
    """Checks all that can be checked before anything is built or spent."""
    everything = all_problems(settings)
    problems = narrow(everything, settings)
    lineup = resolve_lineup(settings, need_keys=not settings.regrade)
    names = list(lineup.variants)
    _check(problems, lineup, settings)

    baseline = settings.baseline if settings.baseline in names else names[0]
    if settings.baseline not in (None, baseline):
        say(f"--baseline {settings.baseline} is not among the variants, so {baseline} is used.")
    assert baseline
    harmless = all(problem.builtin for problem in problems) and all(
        variant.simulated or name in ("gold", "noop") for name, variant in lineup.variants.items()
    )
    sandbox = choose_sandbox(settings, harmless=harmless, say=say)
    recipes = load_recipes_for(settings)
    variants = {
        name: PlannedVariant(definition=dict(variant.definition), simulated=variant.simulated)
        for name, variant in lineup.variants.items()
    }
    size = len(everything) if _is_public(everything, settings) else None
    manifest = new_manifest(
        settings, problems, variants, recipes, sandbox, baseline=baseline, benchmark_size=size
    )

    tasks, early_stop = list(manifest.tasks), None
    trials = range(1, settings.trials + 1)
    # Task by task, so that an image is fetched once; variants side by side, so that time is fair.
    order = (SessionKey(task, name, trial) for task in tasks for trial in trials for name in names)
    if settings.stop_early:
        from fairtrial.runner.driver.early_stop import EarlyStop
        from fairtrial.runner.report.sample import set_apart

        uncounted = {problem.task.id for problem in problems if set_apart(problem.group)}
        early_stop = EarlyStop(tasks, names, baseline, settings, uncounted)
    sessions = list(early_stop.order() if early_stop else order)
    by_id = {problem.task.id: problem for problem in problems}
    plan = Plan(settings, by_id, lineup, recipes, sandbox, manifest, sessions, early_stop)
    check_paid_models(plan)
    return plan


def check_paid_models(plan: Plan) -> None:
    if plan.judged:
        from fairtrial.runner.verifiers.judges import check_judges

        check_judges(plan.judged, plan.lineup, plan.settings)
    if plan.settings.max_cost is not None:
        from fairtrial.runner.agents.pricing import has_price

        for model in plan.paid_models:
            if not has_price(model, plan.settings):
                raise InputError(f"--max-cost needs a price for {model}: add it under [prices]")


def _check(problems: Sequence[Problem], lineup: Lineup, settings: Settings) -> None:
    from fairtrial.runner.commands.report import check_decisions

    check_decisions(settings)
    if (sessions := len(problems) * len(lineup.variants) * settings.trials) > MAX_SESSIONS:
        raise InputError(f"that is {sessions:,} sessions; the limit for a run is {MAX_SESSIONS:,}")
    if (settings.regrade or settings.retry_excluded) and not (
        Path(settings.out or "") / MANIFEST
    ).exists():
        raise InputError("--regrade and --retry-excluded need the --out of an earlier run")


def _is_public(problems: Sequence[Problem], settings: Settings) -> bool:
    return bool(settings.suite) and (
        is_hub_name(settings.suite or "")
        or all(problem.task.image or official.is_published(problem.task) for problem in problems)
    )
