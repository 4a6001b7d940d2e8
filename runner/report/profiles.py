"""After an ablation: which guards earn their keep, and the file that switches off the rest."""

from collections.abc import Iterable
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.readers import json_records
from fairtrial.runner.agents.built_in.guards import REMOVALS
from fairtrial.runner.agents.built_in.profile import Profile as GuardsOff
from fairtrial.runner.agents.built_in.profile import ProfileFile
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.model import Comparison, GuardVerdict, Profile
from fairtrial.runner.report.phrases import p_value
from fairtrial.runner.report.results import Results
from fairtrial.text import count

FULL = "full"
WITHOUT = "full-"


def ablations(variants: Iterable[str]) -> list[str]:
    names = list(variants)
    # A variant with any further change says nothing of its guard alone.
    removals = [name for name in names if name in REMOVALS]
    if FULL not in names or not removals:
        raise InputError(
            "--profile-out needs the variants `full` and `full-GUARD`; run --variants ablate"
        )
    return removals


def judge_guards(results: Results, settings: DecisionOptions, path: Path) -> Profile:
    variants = [FULL, *ablations(results.variants)]
    report = results.report(variants=variants, method=settings.method, seed=settings.seed)
    models = [
        settings.profile_model,
        *(run.manifest.settings.get("model") for run, _ in results.runs),
    ]
    model = next(filter(None, models), None)
    if not model:
        raise InputError("--profile-out: these results name no model; give --profile-model")
    fired = report.variants[0].guards
    return Profile(
        model,
        str(path),
        [_verdict(comparison, fired, settings.gate_tol) for comparison in report.comparisons],
    )


def _verdict(removal: Comparison, fired: dict[str, float], tolerance: float) -> GuardVerdict:
    guard = removal.variant.removeprefix(WITHOUT)
    figures = (removal.delta, removal.tokens_change)
    evidence = f"Holm p {p_value(removal.p_holm)} on {count(removal.tasks, 'task')}"
    strength = "Strong" if removal.p_holm < 0.005 else "Moderate"
    if removal.verdict == "worse":
        note = f"{strength} evidence that removing it is worse ({evidence})."
        return GuardVerdict(guard, "KEEP", note, *figures)
    if removal.verdict == "better":
        note = f"{strength} evidence that removing it is better ({evidence})."
        return GuardVerdict(guard, "remove", note, *figures)
    if not removal.delta or removal.worst_low is None:
        return GuardVerdict(guard, "keep?", "No evidence: no task was graded for both.", *figures)
    loss = max(0, -removal.worst_low, -removal.delta.low) * 100
    if loss > tolerance:
        note = f"Weak evidence: removing it could lose up to {loss:.1f} points."
    elif removal.tokens_change and removal.tokens_change.high < 0:
        note = f"Good evidence: removing it is cheaper, and loses at most {loss:.1f} points."
        return GuardVerdict(guard, "remove", note, *figures)
    else:
        note = f"Removing it loses at most {loss:.1f} points, but is not shown to be cheaper."
    idle = " It never fired in these sessions." if fired and not fired.get(guard) else ""
    return GuardVerdict(guard, "keep?", note + idle, *figures)


def read_profiles(path: Path) -> list[GuardsOff]:
    """The entries of a profile file that is about to be rewritten."""
    records = json_records(path) if path.exists() else ()
    return [entry for record in records for entry in record.parse(ProfileFile).profiles]


def write_profile(profile: Profile, path: Path) -> None:
    entries = [GuardsOff(model=profile.model, off=profile.off)]
    entries += [entry for entry in read_profiles(path) if entry.model != profile.model]
    # The first match wins, so a model's own entry must come before any pattern.
    entries.sort(key=lambda entry: any(wildcard in entry.model for wildcard in "*?["))
    write_output(path, ProfileFile(format=1, profiles=entries).model_dump_json(indent=2) + "\n")
