"""The end of a command: the report, and the decisions that the options ask for."""

from dataclasses import replace

from fairtrial.errors import InputError
from fairtrial.runner.config.options import Settings
from fairtrial.runner.report.gate import check_gate
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.results import Results, load


def conclude(results: Results, settings: Settings) -> Report:
    """Also writes the file that `profile_out` names."""
    _check_pairings(settings)
    report = results.report(settings.baseline, method=settings.method, seed=settings.seed)
    if settings.gate:
        if settings.gate.resolve() in [source.path.resolve() for source in results.sources]:
            raise InputError("--gate: those are the results being gated; name an earlier run")
        gate = check_gate(results, report.totals, load(settings.gate), settings)
        report = replace(report, gate=gate)
    if settings.profile_out:
        from fairtrial.runner.report.profiles import judge_guards, write_profile

        profile = judge_guards(results, settings, settings.profile_out)
        write_profile(profile, settings.profile_out)
        report = replace(report, profile=profile)
    return report


def check_decisions(settings: Settings) -> None:
    """Refuse, before a run spends anything, what `conclude` would refuse after it."""
    _check_pairings(settings)
    if settings.gate:
        if settings.out and settings.gate.resolve() == settings.out.resolve():
            raise InputError("--gate: that is this run's own folder; name an earlier run")
        load(settings.gate)
    if settings.profile_out:
        from fairtrial.runner.driver.lineup import variant_names
        from fairtrial.runner.report.profiles import ablations, read_profiles

        names = variant_names(settings)
        ablations(names)
        if settings.stop_early and (settings.baseline or names[0]) != "full":
            raise InputError("--profile-out with --stop-early needs --baseline full")
        read_profiles(settings.profile_out)


def _check_pairings(settings: Settings) -> None:
    if settings.gate_strict and not settings.gate:
        raise InputError("--gate-strict needs --gate RUN")
    if settings.profile_model and not settings.profile_out:
        raise InputError("--profile-model needs --profile-out FILE")
