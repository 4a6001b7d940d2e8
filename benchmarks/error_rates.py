"""The figures of docs/report.md: coverage, false verdicts, and what stopping early saves.

python benchmarks/error_rates.py               simulated runs
python benchmarks/error_rates.py TABLE...      real results, replayed in random orders
"""

import sys
from pathlib import Path

import numpy as np

import fairtrial
from fairtrial.stats.intervals import Interval

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import simulation

RUNS = 2000
FAMILIES = 1000
REPLAYS = 300
VARIANTS = 12
SIZES = (6, 13, 30, 100, 500)
# Trials, the baseline's pass rate, and the other variant's gain.
WORLDS = [
    (trials, rate, gain)
    for trials in (1, 3)
    for rate, gain in ((0.5, 0.0), (0.3, 0.2), (0.8, 0.1), (0.97, -0.03))
]


def coverage(rng):
    def bootstrap(values, ends):
        means = rng.choice(values, (300, len(values))).mean(axis=1)
        return Interval(values.mean(), *np.quantile(means, [0.025, 0.975]))

    print("worst coverage of a 95% interval, rate / difference")
    for name, interval, runs in (
        ("default", simulation.default_interval, RUNS),
        ("bootstrap", bootstrap, RUNS // 4),
    ):
        for tasks in SIZES:
            found = [simulation.coverage(rng, tasks, *world, runs, interval) for world in WORLDS]
            print(f"  {name}, {tasks} tasks: {{:.1%}} / {{:.1%}}".format(*np.min(found, axis=0)))


def false_verdicts(rng):
    print(f"runs of {VARIANTS} equal variants with any verdict: full run, stopping early")
    for tasks in SIZES[1:]:
        runs = [simulation.outcomes(rng, tasks, 3, [0] * (VARIANTS - 1)) for _ in range(FAMILIES)]
        print(f"  {tasks} tasks: {any_verdicts(runs)}")


def false_verdicts_among_unrelated(rng):
    """The hardest case: the boundaries move most, and no run is given up as futile."""
    print("unrelated equal agents, 5 trials, any verdict: full run, stopping early")
    for variants, families in ((2, 4 * FAMILIES), (VARIANTS, FAMILIES)):
        for tasks in SIZES[2:]:
            runs = [simulation.unrelated_equals(rng, tasks, 5, variants) for _ in range(families)]
            print(f"  {variants} variants, {tasks} tasks: {any_verdicts(runs, futility=False)}")


def any_verdicts(runs, **options):
    full = [simulation.verdicts(run) for run in runs]
    early = [simulation.stop_early(run, **options)[0] for run in runs]
    return ", ".join(f"{np.mean(list(map(simulation.any_verdict, f))):.1%}" for f in (full, early))


def savings(rng):
    gains = [0] * 6 + [-0.02, -0.05, -0.08, 0.05, 0.12]
    print(f"500 tasks, 3 trials, gains of {gains}")
    summarise([simulation.outcomes(rng, 500, 3, gains) for _ in range(REPLAYS)])


def replay(rng, path):
    """Random sets of 12 variants. A session with no verdict fails, as on a leaderboard."""
    rows = fairtrial.load(path).rows
    axes = [
        np.unique(values, return_inverse=True)[1]
        for values in zip(*((row.variant, row.trial, row.task) for row in rows), strict=True)
    ]
    passed = np.zeros([axis.max() + 1 for axis in axes], dtype=bool)
    passed[tuple(axes)] = [row.outcome == "pass" for row in rows]
    print(f"{Path(path).name}: variants, trials and tasks {passed.shape}")
    summarise(rng.permutation(rng.permutation(passed)[:VARIANTS], axis=2) for _ in range(REPLAYS))


def summarise(runs):
    shares, ends = [], []
    for run in runs:
        reasons, share = simulation.stop_early(run)
        shares.append(share)
        ends += zip(simulation.verdicts(run), reasons, strict=True)
    decided = [(full, early) for full, early in ends if full != "inconclusive"]
    kept = np.mean([full == early for full, early in decided])
    reversals = sum({full, early} == {"better", "worse"} for full, early in decided)
    print(f"  sessions used {np.mean(shares):.1%}, verdicts kept {kept:.1%}", end=" ")
    print(f"of {len(decided)}, reversed {reversals}")


if __name__ == "__main__":
    for table in sys.argv[1:]:
        replay(np.random.default_rng(0), table)
    if not sys.argv[1:]:
        for measure in (coverage, false_verdicts, false_verdicts_among_unrelated, savings):
            measure(np.random.default_rng(0))
