"""The report, with the decisions that the options ask for."""

from dataclasses import replace

from fairtrial.errors import InputError
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.analysis import analyse
from fairtrial.runner.report.gate import check_gate
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.results import Results, load


def conclude(results: Results, decisions: DecisionOptions, by: str | None, rank: bool) -> Report:
    results = (
        replace(results, decisions=DecisionOptions())
        if decisions.gate or decisions.profile_out
        else results
    )
    report = analyse(results, decisions, by, rank)
    if decisions.gate:
        if decisions.gate.resolve() in [source.path.resolve() for source in results.sources]:
            raise InputError("--gate: those are the results being gated; name an earlier run")
        report = replace(
            report, gate=check_gate(results, report.totals, load(decisions.gate), decisions)
        )
    if decisions.profile_out:
        from fairtrial.runner.report.profiles import judge_guards

        report = replace(
            report, profile=judge_guards(results, report, decisions, decisions.profile_out)
        )
    return report
