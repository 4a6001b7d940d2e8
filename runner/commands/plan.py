"""What a run would cost and could show, before it starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from fairtrial.errors import InputError
from fairtrial.runner.agents.pricing import worst_case
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.commands.design_costs import SessionPrice, as_factors, design_costs
from fairtrial.runner.commands.pulls import describe_pulls
from fairtrial.runner.commands.request import ConfigFile, Request
from fairtrial.runner.config.options import Options
from fairtrial.runner.models.spec import SIMULATED, worst_call
from fairtrial.runner.report.document import wrapped
from fairtrial.runner.report.phrases import effect
from fairtrial.runner.report.results import load
from fairtrial.runner.report.sample import Arrays, set_apart
from fairtrial.runner.verifiers.judges import check_judges, judge_calls
from fairtrial.stats.power import (
    Noise,
    detectable_effect,
    measure_noise,
    tasks_needed,
    trials_needed,
)
from fairtrial.stats.session_counts import Goal
from fairtrial.suites.task import Problem
from fairtrial.text import count, dollars, listed


def plan(config: ConfigFile = None, *, detect: float | None = None, **options: Any) -> str:
    """The plan of the run that these options describe. It needs no key, nor even a model.

    `detect` is a difference in points, for which to give the tasks and trials needed.
    """
    request = Request.resuming(config, **options)
    try:
        lineup = request.lineup
    except InputError:
        if request.options.models.model:
            raise
        simulated = replace(request.options.models, model=SIMULATED)
        lineup = replace(request, options=replace(request.options, models=simulated)).lineup
    check_judges(request.problems, lineup.models, request.options.models, needs_key=False)
    return describe_plan(request, lineup=lineup, detect=detect)


def describe_calls(calls: Mapping[tuple[str, int], int], request: Request) -> str:
    """The plan of calls that no agent makes, counted by model and longest prompt."""
    lines = []
    for (model, characters), times in calls.items():
        each = worst_call(model, characters, request.options.models)
        price = (
            f"no price is known for {model}" if each.cost is None else dollars(times * each.cost)
        )
        lines.append(f"At most {count(times, 'call')} to {model}.")
        lines.append(f"Worst case: {count(times * each.tokens, 'token')}; {price}.")
    if (cap := request.options.spending.max_cost) is not None:
        lines.append(f"It stops at {dollars(cap)} (--max-cost).")
    return "\n  ".join(["plan", *lines])


def describe_plan(
    request: Request,
    sessions_left: int | None = None,
    lineup: Lineup | None = None,
    detect: float | None = None,
) -> str:
    problems, lineup, options = request.problems, lineup or request.lineup, request.options
    trials, decisions = options.variants.trials, options.decisions
    if detect is not None and not 0 < detect <= 100:
        raise InputError(f"--detect: expected points above 0 and up to 100, not {detect:g}")
    variants = lineup.variants
    planned = len(problems) * len(variants) * trials
    sessions = planned if sessions_left is None else sessions_left
    left = "" if sessions == planned else f", {sessions:,} left to run"
    lines = [
        f"{count(len(problems), 'task')} x {count(len(variants), 'variant')} x "
        f"{count(trials, 'trial')} = {count(planned, 'session')}{left}",
        f"Variants: {', '.join(variants)}",
    ]
    factorial = None if request.confirming else next(iter(request.factorial.values()), None)
    if factorial:
        confirming = 2 * len(problems) * trials
        sessions += confirming
        lines[1:] = [
            f"Each variant is a row of a factorial design of {', '.join(factorial.factors)}.",
            f"Up to {count(confirming, 'more session')} then confirm its profile against "
            f"{factorial.baseline}.",
        ]
    lines += _worst_case(problems, lineup, options, sessions)
    lines += describe_pulls(request)
    noise, pilot = Noise(), None
    if decisions.pilot:
        pilot = Arrays(load(decisions.pilot))
        if pilot.excluded.all():
            raise InputError(f"--pilot: {decisions.pilot} has no graded session")
        noise = _pilot_noise(pilot)
        lines += _pilot_cost(pilot, list(variants), sessions)
    tasks = sum(not set_apart(problem.group) for problem in problems)
    comparisons = len(factorial.factors) if factorial else max(1, len(variants) - 1)
    # In a factorial run, each factor is on in half of a task's sessions.
    repeats = trials * len(variants) // 2 if factorial else trials
    lines.append(_sensitivity(tasks, repeats, comparisons, noise, piloted=bool(pilot)))
    if detect is not None:
        lines += [] if factorial else _needed(detect, tasks, trials, comparisons, noise)
        lines += design_costs(
            Goal(detect / 100, tasks, comparisons, noise),
            options.variants.factors or as_factors(list(variants)),
            bool(decisions.baseline_from),
            _session_price(lineup, options, pilot),
        )
    if decisions.baseline_from:
        lines.append(f"Most of the baseline's sessions come from {decisions.baseline_from}.")
    if decisions.stop_early:
        lines.append("--stop-early drops each variant once its comparison is settled.")
    return "\n".join(["plan", *(wrapped(line, "  ") for line in lines)])


def _worst_case(
    problems: Sequence[Problem], lineup: Lineup, options: Options, sessions: int
) -> Iterator[str]:
    if simulated := [name for name, variant in lineup.variants.items() if variant.simulated]:
        yield (
            f"SIMULATED MODEL for {listed(simulated)}: free, and no evidence about a real one."
            if options.models.model
            else "The worst-case cost depends on --model."
        )
    followups = max((len(problem.task.followups) for problem in problems), default=0)
    # Who spends, how many times, and the most each time.
    agents = [
        (name, sessions / len(lineup.variants), worst_case(variant, options.limits, followups))
        for name, variant in lineup.variants.items()
    ]
    judges = [
        (model, calls * sessions / len(problems), worst_call(model, characters, options.models))
        for (model, characters), calls in judge_calls(problems, options.models).items()
    ]
    if judges:
        asked = count(round(sum(times for _, times, _ in judges)), "call")
        yield f"Judges: {asked} to {listed(sorted({model for model, _, _ in judges}))}."
    bills = agents + judges
    if unbounded := [name for name, _, usage in bills if usage.prompt is None]:
        yield f"Worst case: no limit on the tokens of {listed(unbounded)}; --max-tokens sets one."
    elif tokens := round(sum(times * usage.tokens for _, times, usage in bills)):
        unpriced = dict.fromkeys(name for name, _, usage in bills if usage.cost is None)
        cost = dollars(sum(times * (usage.cost or 0) for _, times, usage in bills))
        price = f"no price is known for {listed(unpriced)}" if unpriced else cost
        yield f"Worst case: {count(tokens, 'token')}; {price}."
    elif not simulated:
        yield "Worst case: 0 tokens, since fairtrial calls no model for these variants."
    if options.spending.max_cost is not None:
        yield f"The run stops at {dollars(options.spending.max_cost)} (--max-cost)."


def _session_price(lineup: Lineup, options: Options, pilot: Arrays | None) -> SessionPrice | None:
    if pilot and not np.isnan(costs := pilot.numbers("cost")).all():
        return SessionPrice(float(np.nanmean(costs)), "the pilot's mean")
    worst = [worst_case(variant, options.limits).cost for variant in lineup.variants.values()]
    if None in worst or not any(worst):
        return None
    return SessionPrice(fmean(cost or 0 for cost in worst), "the worst case; --pilot gives a mean")


def _pilot_noise(pilot: Arrays) -> Noise:
    baseline, *others = samples = [pilot.sample(name) for name in pilot.results.variants]
    return measure_noise(
        [sample.scores() for sample in samples],
        [sample.paired_with(baseline) for sample in others],
    )


def _pilot_cost(pilot: Arrays, variants: list[str], sessions: int) -> Iterator[str]:
    """A variant that the pilot lacks is taken to cost what its average session did."""
    expected = {}
    for column in ("tokens", "cost"):
        own = {name: pilot.sample(name).means(column) for name in pilot.results.variants}
        if means := {name: float(values.mean()) for name, values in own.items() if len(values)}:
            usual = fmean(means.values())
            expected[column] = sessions * fmean(means.get(name, usual) for name in variants)
    if "tokens" in expected:
        cost = f"; {dollars(expected['cost'])}" if "cost" in expected else ""
        yield f"Expected, going by the pilot: {count(round(expected['tokens']), 'token')}{cost}."


def _sensitivity(tasks: int, trials: int, comparisons: int, noise: Noise, piloted: bool) -> str:
    smallest = detectable_effect(tasks, trials, comparisons, noise)
    if smallest is None:
        return f"Smallest detectable effect: none; {count(tasks, 'task')} can show no difference."
    basis = ", with the pilot's noise" * piloted
    return f"Smallest detectable effect: {effect(smallest)} (found 80% of the time or more{basis})."


def _needed(points: float, tasks: int, trials: int, comparisons: int, noise: Noise) -> list[str]:
    more_trials = trials_needed(points / 100, tasks, comparisons, noise)
    suite = f"this suite of {count(tasks, 'task')}"
    lines = [
        f"To detect {points:g} points on {suite}, run {count(more_trials, 'trial')}."
        if more_trials
        else f"To detect {points:g} points, no number of trials will do on {suite}."
    ]
    for option in sorted({1, trials, 5}):
        if needed := tasks_needed(points / 100, option, comparisons, noise):
            lines.append(f"With {count(option, 'trial')} it takes {count(needed, 'task')}.")
    return lines
