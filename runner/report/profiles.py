"""After an ablation: which guards are worth keeping, and the file that switches off the rest."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.readers import json_records
from fairtrial.runner.agents.built_in.guards import REMOVALS
from fairtrial.runner.agents.built_in.profile import Profile, ProfileFile
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.findings import Factorial, GuardAdvice, GuardVerdict
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.removals import LossBudget, Removal, advise
from fairtrial.runner.report.results import Results

FULL = "full"
WITHOUT = "full-"


def ablations(variants: Iterable[str]) -> list[str]:
    names = list(variants)
    # A variant with any further change says nothing of its guard alone.
    removals = [name for name in names if name in REMOVALS]
    if FULL not in names or not removals:
        raise InputError("--profile-out needs a run of --factors guards, or of --variants ablate")
    return removals


def judge_guards(
    results: Results, report: Report, options: DecisionOptions, path: Path
) -> GuardAdvice:
    models = (run.manifest.settings.get("model") for run, _ in results.runs)
    if report.factorial and report.factorial.guards:
        guards = _unless_refuted(report.factorial)
    else:
        guards = _from_ablation(results, options)
    if not (model := options.profile_model or next(filter(None, models), None)):
        raise InputError("--profile-out: these results name no model; give --profile-model")
    return GuardAdvice(model, str(path), guards)


def _unless_refuted(factorial: Factorial) -> list[GuardVerdict]:
    if factorial.confirmation != "worse":
        return factorial.guards
    note = f"The profile without it proved worse than {factorial.baseline}."
    return [
        replace(guard, verdict="keep?", note=note) if guard.verdict == "remove" else guard
        for guard in factorial.guards
    ]


def _from_ablation(results: Results, options: DecisionOptions) -> list[GuardVerdict]:
    variants = [FULL, *ablations(results.variants)]
    report = results.report(variants=variants, method=options.method, seed=options.seed)
    removals = [
        Removal(
            guard=c.variant.removeprefix(WITHOUT),
            tasks=c.tasks,
            verdict=c.verdict,
            p_holm=c.p_holm,
            delta=c.delta,
            worst_loss=-min(c.worst_low, c.delta.low)
            if c.delta and c.worst_low is not None
            else math.inf,
            tokens_change=c.tokens_change,
        )
        for c in report.comparisons
    ]
    # Every removal is measured against the same sessions of `full`, so half of its error is shared.
    guards = advise(removals, LossBudget(options.gate_tol, report.scale, correlation=0.5))
    fired = report.variants[0].guards
    return [
        replace(guard, note=f"{guard.note} It never fired in these sessions.")
        if guard.verdict == "keep?" and guard.delta and fired and not fired.get(guard.guard)
        else guard
        for guard in guards
    ]


def read_profiles(path: Path) -> list[Profile]:
    """The entries of a profile file that is about to be rewritten."""
    records = json_records(path) if path.exists() else ()
    return [entry for record in records for entry in record.parse(ProfileFile).profiles]


def write_profile(profile: GuardAdvice, path: Path) -> None:
    entries = [Profile(model=profile.model, off=profile.off)]
    entries += [entry for entry in read_profiles(path) if entry.model != profile.model]
    # The first match wins, so a model's own entry must come before any pattern.
    entries.sort(key=lambda entry: any(wildcard in entry.model for wildcard in "*?["))
    write_output(path, ProfileFile(format=1, profiles=entries).model_dump_json(indent=2) + "\n")
