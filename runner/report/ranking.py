"""`--rank`: every variant against every other, as one family of comparisons."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from fairtrial.errors import InputError
from fairtrial.runner.report.comparisons import level_for
from fairtrial.runner.report.findings import Rank
from fairtrial.runner.report.model import VariantSummary
from fairtrial.runner.report.sample import Sample
from fairtrial.stats.paired import Method
from fairtrial.stats.verdicts import compare

MAX_RANKED = 300
_MAX_SAMPLED_PAIRS = 100


def rank(
    samples: Mapping[str, Sample], variants: list[VariantSummary], method: Method
) -> list[Rank]:
    values = {v.name: value for v in variants if (value := v.score or v.pass_rate)}
    if len(values) > MAX_RANKED:
        raise InputError(f"--rank: {len(values):,} variants; the limit is {MAX_RANKED}")
    if not values:
        return []
    results = next(iter(samples.values())).arrays.results
    if any(stop.saved for stop in results.stops.values()):
        raise InputError("--rank needs every variant run to the end, and --stop-early cut some")
    order = sorted(values, key=lambda name: -values[name].value)
    matches = list(combinations(order, 2))
    few = len(matches) <= _MAX_SAMPLED_PAIRS
    # Only the verdicts are used, so a bootstrap of every pair would be wasted time.
    inferences = compare(
        [samples[upper].against(samples[lower]) for upper, lower in matches],
        replace(method, sampling=few, bootstrap=method.bootstrap and few),
        [level_for(results, *match) for match in matches],
        notes=False,
    )
    beats: dict[str, set[str]] = {name: set() for name in order}
    for (upper, lower), found in zip(matches, inferences, strict=True):
        if (verdict := found.provisional or found.verdict) != "inconclusive":
            winner, loser = (upper, lower) if verdict == "better" else (lower, upper)
            beats[winner].add(loser)

    ranks: list[Rank] = []
    group: list[str] = []
    number = 1
    for name in order:
        if any(name in beats[member] or member in beats[name] for member in group):
            group, number = [], number + 1
        group.append(name)
        best = 1 + sum(name in beaten for beaten in beats.values())
        ranks.append(Rank(name, values[name], best, len(order) - len(beats[name]), number))
    return ranks
