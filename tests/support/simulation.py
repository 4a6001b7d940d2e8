"""Simulated runs whose truth is known, for the tests and for benchmarks/error_rates.py.

Outcomes are boolean arrays of variant x trial x task. Variant 0 is the baseline.
"""

import numpy as np

from fairtrial.stats.intervals import DIFFERENCE, RATE, estimate
from fairtrial.stats.paired import Method, Pair, compare
from fairtrial.stats.scores import Scores
from fairtrial.stats.sequential import Monitor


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


def pairs(passed, sessions=None):
    """Each variant against the baseline, after each has run its first `sessions`."""
    _, trials, tasks = passed.shape
    ran = (np.arange(trials * tasks) < (sessions or trials * tasks)).reshape(trials, tasks)
    graded = ran.sum(axis=0)
    base, *others = (Scores(own, own, graded, graded * 0) for own in (passed & ran).sum(axis=1))
    return [Pair(other, base) for other in others]


def verdicts(passed):
    return [finding.verdict for finding in compare(pairs(passed), Method())]


def stop_early(passed, **options):
    """Why each comparison ended, and the share of all sessions that were run."""
    variants, trials, tasks = passed.shape
    monitor = Monitor(tasks, trials, variants - 1, margin=5, **options)
    ended = {}
    for look, sessions in enumerate(monitor.looks):
        left = {i: pair for i, pair in enumerate(pairs(passed, sessions)) if i not in ended}
        ended |= {i: (d.reason, sessions) for i, d in monitor.decide(look, left).items()}
        if len(ended) == variants - 1:
            break
    reasons, used = zip(*(ended[i] for i in range(variants - 1)), strict=True)
    return list(reasons), (sum(used) + max(used)) / passed.size


def any_verdict(found):
    return any(verdict in ("better", "worse") for verdict in found)
