"""Simulated runs whose truth is known, for the tests and for benchmarks/error_rates.py.

Outcomes are arrays of variant x trial x task, where NaN is an exclusion. Variant 0 is the baseline.
"""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.driver.baseline_from import tasks_to_rerun
from fairtrial.runner.driver.early_stop import EarlyStop, StoppingPlan, suits_one_trial_design
from fairtrial.runner.report.factors import analyse_factors
from fairtrial.runner.report.gate import check_gate
from fairtrial.runner.report.ledger import totals
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import Arrays
from fairtrial.runner.report.sources import Source
from fairtrial.runner.store.designs import Design, FactorialRow
from fairtrial.stats.factorial import design_for, design_size
from fairtrial.stats.intervals import DIFFERENCE, RATE, estimate
from fairtrial.stats.paired import Method, Pair
from fairtrial.stats.scores import Scores
from fairtrial.stats.verdicts import compare


def task_rates(rng, rate, shape):
    """As in real suites, most tasks are nearly always or nearly never solved."""
    return rng.beta(rate * 0.67, (1 - rate) * 0.67, shape)


def outcomes(rng, tasks, trials, gains, rate=0.5):
    """Each variant's true pass rate is the baseline's plus its gain."""
    rates = task_rates(rng, rate, tasks)
    chances = np.array([_shifted(rates, rate, gain) for gain in (0, *gains)])
    return rng.random((len(chances), trials, tasks)) < chances[:, None, :]


def unrelated_equals(rng, tasks, trials, variants, rate=0.4):
    """Equally good agents that are good at different tasks, so that trials are far from new."""
    shared, own = task_rates(rng, rate, tasks), task_rates(rng, rate, (variants, tasks))
    chances = np.where(rng.random(own.shape) < 0.6, own, shared)
    return rng.random((variants, trials, tasks)) < chances[:, None, :]


def _shifted(rates, rate, gain):
    return rates + gain * ((1 - rates) / (1 - rate) if gain > 0 else rates / rate)


def default_interval(values, ends):
    return estimate(values, ends).interval()


def coverage(rng, tasks, trials, rate, gain, runs, interval=default_interval):
    """How often the intervals of the rate and of the difference hold the truth."""
    hits = np.zeros(2)
    for _ in range(runs):
        base, other = outcomes(rng, tasks, trials, [gain], rate).mean(axis=1)
        of_rate, of_difference = interval(base, RATE), interval(other - base, DIFFERENCE)
        hits += of_rate.low <= rate <= of_rate.high, of_difference.low <= gain <= of_difference.high
    return hits / runs


def excluding(rng, scores, share, failures_of=None):
    """This share of sessions excluded at random, or of one variant's failures alone."""
    hit = rng.random(scores.shape) < share
    if failures_of is not None:
        hit &= (scores == 0) & (np.arange(len(scores)) == failures_of)[:, None, None]
    return np.where(hit, np.nan, scores)


def pairs(scores):
    _, trials, tasks = scores.shape
    places = np.tile(np.arange(tasks), trials)
    base, *others = (Scores.of(places, own.ravel().astype(float), tasks) for own in scores)
    return [Pair(other, base) for other in others]


def verdicts(scores, level=0.05):
    """A provisional verdict ends in a question mark."""
    found = compare(pairs(scores), Method(), [level] * len(scores))
    return [f"{each.provisional}?" if each.provisional else each.verdict for each in found]


def stop_early(scores, stored=False, earlier=(), rounds=False, futility=True, seed=0):
    """Why each comparison ended, and the share of all sessions that were run.

    `earlier` has other systems' scores by task. `rounds` forbids the one-trial design.
    """
    variants, trials, tasks = scores.shape
    one_trial = suits_one_trial_design(tasks, trials, ()) and not rounds
    ids, names = ([*map(str, range(size))] for size in (tasks, variants))
    systems = [dict(zip(ids, system, strict=True)) for system in earlier]
    plan = StoppingPlan(ids, names, "0", trials, {}, one_trial, stored, systems)
    stop = EarlyStop(plan, DecisionOptions(seed=seed, profile_out=None if futility else Path()))
    used, values = tasks_to_rerun(tasks) * trials * stored, scores.astype(float).tolist()
    for task, variant, trial in filter(stop.wanted, stop.order()):
        score = values[int(variant)][trial - 1][int(task)]
        key = {"task": task, "variant": variant, "trial": trial}
        stop.observe(SimpleNamespace(**key, outcome=_outcome(score), score=score, scope=None))
        used += not (stored and variant == "0")
    ends = map(stop.stopped.get, names[1:])
    reasons = [f"{end['provisional']}?" if "provisional" in end else end["reason"] for end in ends]
    return reasons, used / scores.size


def any_verdict(found):
    return any(verdict.startswith(("better", "worse")) for verdict in found)


def results_of(scores, tokens=None, designs=None):
    """As if a table had been read, with variants v0, v1, ... and tasks t0000, t0001, ..."""
    variant, trial, task = (axis.ravel().tolist() for axis in np.indices(scores.shape))
    values = scores.astype(float).ravel().tolist()
    columns = {
        "task": [f"t{number:04}" for number in task],
        "variant": [f"v{number}" for number in variant],
        "trial": [number + 1 for number in trial],
        "outcome": list(map(_outcome, values)),
    } | ({} if tokens is None else {"tokens": tokens.ravel().tolist()})
    source = Source(Path("simulated"), columns, Counter(columns["variant"]), designs=designs or {})
    return Results([source], [{name: name for name in source.planned}], tuple(source.planned))


def session_tokens(rng, shape):
    """Tasks differ in cost, and a task's sessions differ by about half."""
    return (rng.lognormal(11, 0.7, shape[-1]) * rng.lognormal(0, 0.5, shape)).round()


def gate_fails(rng, scores):
    """Variant 0 is the saved run, and variant 1 the new one. Their sessions cost the same."""
    tokens = session_tokens(rng, scores.shape)
    saved, new = (results_of(scores[side : side + 1], tokens[side]) for side in (0, 1))
    return check_gate(new, totals(Arrays(new)), saved, DecisionOptions()).exit_status == 1


def factorial(rng, tasks, factors, chances, saving=0.0):
    """One trial of a factorial run. `chances` takes which factors are on, as row x task x factor.

    Each factor that is off saves the share `saving` of a session's tokens.
    """
    seed, names = int(rng.integers(10**9)), tuple(f"f{number}" for number in range(factors))
    on = np.stack([design_for(f"t{task:04}", factors, seed) for task in range(tasks)], axis=1)
    scores = (rng.random(on.shape[:2]) < chances(on))[:, None, :]
    tokens = session_tokens(rng, on.shape[:2]) * (1 - saving) ** (~on).sum(axis=2)
    rows = {"base": "none", "baseline": "all", "factors": names, "seed": seed}
    designs = {
        f"v{row}": Design(factorial=FactorialRow(**rows, row=row))
        for row in range(design_size(factors))
    }
    return results_of(scores, tokens.round(), designs)


def factor_verdicts(results):
    arrays = Arrays(results)
    found = analyse_factors({n: arrays.sample(n) for n in results.variants}, [], Method(), 5)
    return [effect.verdict for effect in found.effects]


def _outcome(score):
    return "excluded" if score != score else "pass" if score >= 1 else "fail"
