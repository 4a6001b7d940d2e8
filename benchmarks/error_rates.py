"""The figures of docs/report.md, gate.md and designs.md: error rates, power and sessions saved.

python benchmarks/error_rates.py               every simulation; ONLY=gate,factors chooses some
python benchmarks/error_rates.py TABLE...      real results, replayed in random orders
"""

import os
import sys
from pathlib import Path

import numpy as np
from scipy import optimize, special

import fairtrial
from fairtrial.stats.groups import across_groups
from fairtrial.stats.intervals import DIFFERENCE, RATE, Interval, estimate
from fairtrial.stats.one_trial import MIN_TASKS
from fairtrial.stats.verdicts import significance_level

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import simulation
from simulation import any_verdict, excluding, outcomes, stop_early, verdicts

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
# The sizes of SWE-bench Verified's 12 repositories.
REPOSITORIES = (231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1)


def share(events):
    return f"{np.mean(list(events)):.1%}"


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


def repositories(rng):
    print("coverage for new repositories: over tasks, with the repository as the unit")
    groups = np.repeat(np.arange(len(REPOSITORIES)), REPOSITORIES)
    for name, ends in (("rate", RATE), ("difference", DIFFERENCE)):
        hits, truth = [], 0.5 if ends == RATE else 0
        for _ in range(RUNS):
            chances = special.expit(rng.normal(0, 0.45 if ends == RATE else 0.2, (2, 12)))
            first, second = 1.0 * (rng.random((2, len(groups))) < chances[:, groups])
            values = first if ends == RATE else first - second
            found = estimate(values, ends).interval(), across_groups(values, groups, ends)
            hits.append([each.low <= truth <= each.high for each in found])
        print(f"  {name}: {', '.join(map(share, zip(*hits, strict=True)))}")


def false_verdicts(rng):
    print(f"runs of {VARIANTS} equal variants with any verdict: full run, stopping early")
    for tasks in SIZES[1:]:
        runs = [outcomes(rng, tasks, 3, [0] * (VARIANTS - 1)) for _ in range(FAMILIES)]
        print(f"  {tasks} tasks: {any_verdicts(runs)}")


def unrelated(rng):
    """The hardest case: the boundaries move most, and no run is given up as futile."""
    print("unrelated equal agents, 5 trials, any verdict: full run, stopping early")
    for variants, families in ((2, 4 * FAMILIES), (VARIANTS, FAMILIES)):
        for tasks in SIZES[2:]:
            runs = [simulation.unrelated_equals(rng, tasks, 5, variants) for _ in range(families)]
            print(f"  {variants} variants, {tasks} tasks: {any_verdicts(runs, futility=False)}")


def any_verdicts(runs, **options):
    early = (any_verdict(stop_early(run, **options)[0]) for run in runs)
    return f"{share(any_verdict(verdicts(run)) for run in runs)}, {share(early)}"


def one_trial(rng):
    print(
        "one-trial design, equal agents, any verdict: plain, stored baseline, 5% excluded, scores"
    )
    for variants, families in ((2, 1000), (VARIANTS, 400)):
        for tasks in (MIN_TASKS, 500, 2000):
            found = []
            for _ in range(families // (4 if tasks > 500 else 1)):
                rate = rng.choice([0.1, 0.4, 0.75])
                run = simulation.unrelated_equals(rng, tasks, 1, variants, rate)
                scores = (run + rng.random(run.shape)) / 2
                ends = (
                    stop_early(run),
                    stop_early(run, stored=True),
                    stop_early(excluding(rng, run, 0.05)),
                    stop_early(scores),
                )
                found.append([any_verdict(reasons) for reasons, _ in ends])
            shares = ", ".join(map(share, zip(*found, strict=True)))
            print(f"  {variants} variants, {tasks} tasks, {len(found)} runs: {shares}")


def small_gain(rng):
    print("a 3-point gain at 500 x 3 is found: full run, stopping early")
    print(f"  {any_verdicts([outcomes(rng, 500, 3, [0.03]) for _ in range(REPLAYS)])}")


def exclusions(rng):
    print("500 tasks, 3 trials: firm verdicts, and firm or provisional ones")
    for name, gain, options in (
        ("a 5-point gain, nothing excluded", 0.05, (0,)),
        ("a 5-point gain, 5% excluded at random", 0.05, (0.05,)),
        ("equal agents, 5% excluded at random", 0, (0.05,)),
        ("equal agents, a third of one's failures excluded", 0, (1 / 3, 1)),
    ):
        runs = (excluding(rng, outcomes(rng, 500, 3, [gain]), *options) for _ in range(FAMILIES))
        found = [verdicts(run)[0] for run in runs]
        firm, either = (v == "better" for v in found), (v.startswith("better") for v in found)
        print(f"  {name}: better {share(firm)}, {share(either)}")


def extensions(rng):
    print("equal agents, 200 tasks, adding trials up to 8 until a verdict appears")
    runs = [outcomes(rng, 200, 8, [0]) for _ in range(RUNS)]
    for name, level in (("at 0.05 each time", lambda _: 0.05), ("as recorded", significance_level)):
        found = ([verdicts(run[:, :k], level(k))[0] for k in range(1, 9)] for run in runs)
        print(f"  {name}: {share(map(any_verdict, found))}")


def gate(rng, draw=None):
    print("the gate fails, for a true drop of 0 / 10 / 20 points, 3 trials")
    draw = draw or (lambda tasks, drop: outcomes(rng, tasks, 3, [-drop]))
    for tasks in SIZES[1:4]:
        found = [
            share(simulation.gate_fails(rng, draw(tasks, drop)) for _ in range(RUNS))
            for drop in (0, 0.1, 0.2)
        ]
        print(f"  {tasks} tasks: {' / '.join(found)}")


def factors(rng):
    """Three of 11 guards add to the log-odds of passing. Eight do nothing."""
    effects = np.array([0.03, 0.05, 0.08])
    print(f"11 guards, three worth {effects}: power for each, and runs with a false verdict")
    many = special.logit(simulation.task_rates(rng, 0.5, 200_000).clip(1e-6, 1 - 1e-6))

    def loss(size, effect):
        return (special.expit(many) - special.expit(many - size)).mean() - effect

    sizes = np.pad([optimize.brentq(loss, 0, 9, args=(effect,)) for effect in effects], (0, 8))
    found = {"ablate, 500 x 3 x 12": [], "--factors, 375 x 1 x 12": []}
    for _ in range(FAMILIES):
        odds = rng.choice(many, 500)
        chances = special.expit(odds - np.append(0, sizes)[:, None, None])
        ablation = verdicts(rng.random((12, 3, 500)) < chances)
        run = simulation.factorial(
            rng, 375, 11, lambda on, odds=odds: special.expit(odds[:375] - ~on @ sizes)
        )
        for own, ends, wanted in zip(
            found.values(),
            (ablation, simulation.factor_verdicts(run)),
            ("worse", "better"),
            strict=True,
        ):
            own.append([*(end == wanted for end in ends[:3]), any_verdict(ends[3:])])
    for name, own in found.items():
        print(f"  {name}: {', '.join(map(share, zip(*own, strict=True)))}")


def replay(rng, path):
    """Random sets of 12 variants. A session with no verdict fails, as on a leaderboard."""
    rows = fairtrial.load(path).rows
    axes = [
        np.unique(values, return_inverse=True)[1]
        for values in zip(*((row.variant, row.trial, row.task) for row in rows), strict=True)
    ]
    table = np.zeros([axis.max() + 1 for axis in axes])
    table[tuple(axes)] = [row.score or 0 for row in rows]
    print(f"{Path(path).name}: variants, trials and tasks {table.shape}")
    everyone = np.arange(len(table))

    def draws(systems, stored=False, pilot=False):
        # Every design meets the same draws, so that their figures can be compared.
        for seed in range(REPLAYS):
            chosen = np.random.default_rng(seed).permutation(systems)[:VARIANTS]
            # A leaderboard's names start with a date, so these came before the baseline.
            earlier = table[np.setdiff1d(everyone[: chosen[0]], chosen), 0] if pilot else ()
            yield (
                table[chosen],
                {"stored": stored, "earlier": earlier, "seed": seed},
            )

    populations = {"all systems": everyone}
    if len(table) >= 4 * VARIANTS:
        best = np.argsort(-table.mean(axis=(1, 2)))
        populations["close systems (the best quarter)"] = best[: len(table) // 4]
    for name, systems in populations.items():
        print(f" {name}")
        # Only the one-trial design has a use for earlier systems.
        one_trial = table.shape[1] == 1 and table.shape[2] >= MIN_TASKS
        suffix = ", earlier systems as --pilot" * one_trial
        summarise(f"--stop-early{suffix}", draws(systems, pilot=one_trial))
        summarise(f"with a stored baseline{suffix}", draws(systems, stored=True, pilot=one_trial))
        if one_trial:
            summarise("--stop-early, no pilot", draws(systems))
            summarise("with a stored baseline, no pilot", draws(systems, stored=True))
    equal_agents(rng, table)
    if table.shape[1] > 1 and np.isin(table, (0, 1)).all():
        fresh = np.random.default_rng(0)
        gate(fresh, lambda tasks, drop: real_trials(fresh, table, tasks, drop))


def equal_agents(rng, table):
    """Each task's results are dealt out to the variants at random, so that none is better."""
    print(f" equal agents, {FAMILIES:,} runs: any verdict, firm or provisional")
    for name, exclusion in {
        "no exclusions": (0,),
        "5% excluded at random": (0.05,),
        "a third of one variant's failures excluded": (1 / 3, 1),
        "a third of the baseline's failures excluded": (1 / 3, 0),
    }.items():
        found = []
        for seed in range(FAMILIES):
            systems = rng.permutation(table)[:VARIANTS]
            deal = rng.random((len(systems), 1, table.shape[2])).argsort(axis=0)
            run = excluding(rng, np.take_along_axis(systems, deal, axis=0), *exclusion)
            found.append(any_verdict(stop_early(run, seed=seed)[0]))
        print(f"  {name}: {share(found)}")


def real_trials(rng, table, tasks, drop):
    """Both sides draw 3 of one system's real trials of each task. Then passes are taken away."""
    able = table[table.mean(axis=(1, 2)) >= 0.2]
    system = able[rng.integers(len(able))]
    trials = rng.integers(len(system), size=(2, 3, tasks))
    run = system[trials, rng.integers(system.shape[1], size=tasks)]
    run[1] *= rng.random((3, tasks)) >= drop / system.mean()
    return run


def summarise(name, runs):
    shares, ends = [], []
    for run, options in runs:
        reasons, used = stop_early(run, **options)
        shares.append(used)
        ends += zip(verdicts(run), reasons, strict=True)
    decided = [(full, early) for full, early in ends if full != "inconclusive"]
    kept = share(full == early for full, early in decided) if decided else "-"
    reversals = sum({full, early} == {"better", "worse"} for full, early in decided)
    print(f"  {name}: sessions used {share(shares)}, verdicts kept {kept}", end=" ")
    print(f"of {len(decided)}, reversed {reversals}", flush=True)


SIMULATIONS = [
    *(coverage, repositories, false_verdicts, unrelated, one_trial),
    *(small_gain, exclusions, extensions, gate, factors),
]

if __name__ == "__main__":
    for table in sys.argv[1:]:
        replay(np.random.default_rng(0), table)
    only = os.environ.get("ONLY", "").split(",")
    for measure in SIMULATIONS if not sys.argv[1:] else ():
        if only == [""] or measure.__name__ in only:
            measure(np.random.default_rng(0))
