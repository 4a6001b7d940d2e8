"""After an ablation: which guards are worth keeping, and the file that switches off the rest."""

from collections.abc import Iterable
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.readers import json_records
from fairtrial.runner.agents.built_in.guards import REMOVALS
from fairtrial.runner.agents.built_in.profile import Profile, ProfileFile
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.model import Advice, Comparison, GuardAdvice, GuardVerdict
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


def judge_guards(results: Results, options: DecisionOptions, path: Path) -> GuardAdvice:
    variants = [FULL, *ablations(results.variants)]
    report = results.report(variants=variants, method=options.method, seed=options.seed)
    models = (run.manifest.settings.get("model") for run, _ in results.runs)
    model = options.profile_model or next(filter(None, models), None)
    if not model:
        raise InputError("--profile-out: these results name no model; give --profile-model")
    fired, guards = report.variants[0].guards, []
    for removal in report.comparisons:
        guard = removal.variant.removeprefix(WITHOUT)
        verdict, note = _verdict(removal, options.gate_tol, report.scale)
        if verdict == "keep?" and removal.delta and fired and not fired.get(guard):
            note += " It never fired in these sessions."
        guards.append(GuardVerdict(guard, verdict, note, removal.delta, removal.tokens_change))
    return GuardAdvice(model, str(path), guards)


def _verdict(removal: Comparison, tolerance: float, scale: int) -> tuple[Advice, str]:
    if removal.verdict != "inconclusive":
        evidence = f"Holm p {p_value(removal.p_holm)} on {count(removal.tasks, 'task')}"
        strength = "Strong" if removal.p_holm < 0.005 else "Moderate"
        note = f"{strength} evidence that removing it is {removal.verdict} ({evidence})."
        return "KEEP" if removal.verdict == "worse" else "remove", note
    if not removal.delta or removal.worst_low is None:
        return "keep?", "No evidence: no task was graded for both."
    loss = max(0, -removal.worst_low, -removal.delta.low) * scale
    if loss > tolerance:
        return "keep?", f"Weak evidence: removing it could lose up to {loss:.1f} points."
    bound = f"loses at most {loss:.1f} points"
    if removal.tokens_change and removal.tokens_change.high < 0:
        return "remove", f"Good evidence: removing it is cheaper, and {bound}."
    return "keep?", f"Removing it {bound}, but is not shown to be cheaper."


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
