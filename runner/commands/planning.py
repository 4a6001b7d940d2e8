"""Turns a request into the plan that the driver carries out, checking all that it can first."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from fairtrial import __version__
from fairtrial.credentials import masked
from fairtrial.errors import InputError
from fairtrial.hashing import code_digest
from fairtrial.images import official
from fairtrial.runner import identity, session
from fairtrial.runner.agents.protocol import Lineup, Variant
from fairtrial.runner.commands.designing import design_run
from fairtrial.runner.commands.request import Request
from fairtrial.runner.config.loading import stored_options
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.models.spec import has_price
from fairtrial.runner.store.manifest import Manifest, PlannedTask, PlannedVariant
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers import judges
from fairtrial.runner.worker.jobs import Assignment
from fairtrial.suites.load import is_hub_name
from fairtrial.suites.task import Problem

MAX_SESSIONS = 5_000_000


def plan_run(request: Request) -> Plan:
    options, problems, lineup = request.options, request.problems, request.lineup
    names, trials = list(lineup.variants), options.variants.trials
    _check(request, len(problems) * len(names) * trials)
    harmless = all(problem.builtin for problem in problems) and all(
        variant.simulated or name in ("gold", "noop") for name, variant in lineup.variants.items()
    )
    backend = request.choose_backend(harmless=harmless)
    size = len(request.suite) if _is_public(request.suite, options.tasks.suite) else None
    variants = {name: _planned_variant(each) for name, each in lineup.variants.items()}
    manifest = new_manifest(
        request, problems, variants, backend, trials=trials, benchmark_size=size
    )
    run = design_run(request, manifest)
    return new_plan(
        request,
        problems,
        run.order,
        run.manifest,
        lineup,
        early_stop=run.early_stop,
        borrowed=run.borrowed,
    )


def new_plan(
    request: Request,
    problems: Sequence[Problem],
    order: Sequence[SessionKey],
    manifest: Manifest,
    lineup: Lineup,
    screen: bool = True,
    **rest: Any,
) -> Plan:
    options, setup = request.options, request.preparer_setup(manifest.limits["sandbox"])
    assignment = Assignment(setup, lineup, options.models, options.decisions.seed, screen)
    by_id = {problem.task.id: problem for problem in problems}
    plan = Plan(by_id, order, manifest, assignment, options.run, options.spending, **rest)
    request.require_graders(problems)
    judges.check_judges(problems, lineup.models, options.models)
    for model in plan.paid_models if options.spending.max_cost is not None else ():
        if not has_price(model, options.models):
            raise InputError(f"--max-cost needs a price for {model}: add it under [prices]")
    return plan


def new_manifest(
    request: Request,
    problems: Sequence[Problem],
    variants: dict[str, PlannedVariant],
    backend: str,
    **rest: Any,
) -> Manifest:
    options, recipes = request.options, request.recipes.fingerprint
    return Manifest(
        fairtrial=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        tasks=_planned_tasks(request, problems),
        variants=variants,
        baseline=_baseline(request, variants),
        settings=stored_options(options),
        given=options.given,
        limits=identity.run_limits(options.limits, options.decisions.seed, backend, recipes),
        price_list=metadata.version("genai-prices"),
        **rest,
    )


def _planned_tasks(request: Request, problems: Sequence[Problem]) -> dict[str, PlannedTask]:
    verifiers, timeout = request.plugin.verifiers, request.options.limits.test_timeout
    versions = {name: verifiers[name].version() for name in {p.key.verifier for p in problems}}
    in_session = code_digest(Path(session.__file__))
    judged = any(problem.key.judges for problem in problems) and judges.version()
    return {
        problem.task.id: identity.planned_task(
            problem,
            request.recipes.for_task(problem.task),
            [in_session, versions[problem.key.verifier], problem.key.judges and judged, timeout],
            regradable=verifiers[problem.key.verifier].regradable,
        )
        for problem in problems
    }


def _planned_variant(variant: Variant) -> PlannedVariant:
    return PlannedVariant(
        definition=masked(variant.definition),
        code=variant.code,
        servers=tuple(sorted({spec.server for spec in variant.models})),
        simulated=variant.simulated,
        has_reference=variant.needs_reference,
    )


def _baseline(request: Request, variants: Mapping[str, PlannedVariant]) -> str:
    stored, wanted = request.stored, request.options.decisions.baseline
    if wanted in (*variants, *(stored.variants if stored else ())):
        return str(wanted)
    baseline = stored.baseline if stored else next(iter(variants))
    if wanted and not request.factorial:
        request.watcher.say(
            f"--baseline {wanted} is not among the variants, so {baseline} is used."
        )
    return baseline


def _check(request: Request, sessions: int) -> None:
    run = request.options.run
    if sessions > MAX_SESSIONS:
        raise InputError(f"that is {sessions:,} sessions; the limit for a run is {MAX_SESSIONS:,}")
    if (run.regrade or run.retry_excluded) and not request.stored:
        raise InputError("--regrade and --retry-excluded need the --out of an earlier run")
    # A cluster's workers have their own environment, which cannot be seen from here.
    if not run.regrade and run.ray in (None, "local"):
        for spec in request.lineup.models:
            if spec.lacks_key:
                raise InputError(f"{spec.name} needs a key: set {spec.key_variable}")


def _is_public(problems: Sequence[Problem], suite: str | None) -> bool:
    # A row that could not be read has no statement.
    tasks = (problem.task for problem in problems if problem.task.statement)
    published = (task.image or official.is_published(task) for task in tasks)
    return bool(suite) and (is_hub_name(suite or "") or all(published))
