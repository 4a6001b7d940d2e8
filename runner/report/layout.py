"""What the report says, and in what order, whatever it is written on."""

from collections.abc import Mapping

from fairtrial.runner.report.document import Document, Section, Table
from fairtrial.runner.report.judged_rates import judged_table
from fairtrial.runner.report.model import Report, VariantSummary
from fairtrial.runner.report.model_use import ModelUse, calls_table, effects_table
from fairtrial.runner.report.phrases import measure, points, rate
from fairtrial.runner.report.sections import accounts, decisions, reasons, variants, verdicts
from fairtrial.stats.verdicts import Inference
from fairtrial.text import count, listed

_INTERIM = "Interim numbers: the run has not finished, so there is no verdict yet."


def lay_out(report: Report, interim: bool = False, most_entries: int = 25) -> Document:
    """An interim report has no verdicts: watching until one appears would make it false."""
    weighted = ", weighted by share of traffic" * report.weighted
    leading = {
        "factors": decisions.factors(report, interim),
        "ranking": verdicts.ranking(report),
        report.measure + weighted: variants.pass_rates(report),
        "corrected for the judges' errors": judged_table(report.judged),
        f"against {report.baseline}": verdicts.comparisons(report, interim),
        "changes that took effect": effects_table(report.model_use),
        "why": reasons.why(report, most_entries // 5),
        "causes (model-labelled)": reasons.explanations(report),
        "early stopping": iter(()) if interim else verdicts.early_stopping(report),
        f"by {report.by}": verdicts.breakdown(report),
        "cost": variants.costs(report),
        "leaderboard figure": variants.leaderboard(report),
    }
    trailing = {
        "cases shown apart": variants.apart(report),
        "metrics": variants.metrics(report),
        "guards fired per session": variants.by_variant(report, lambda v: v.guards, ".2f"),
        "why sessions ended": variants.by_variant(report, lambda v: v.endings),
        "model calls": calls_table(report.model_use),
        "why replies ended": variants.by_variant(
            report, lambda v: report.model_use.get(v.name, ModelUse()).finish_reasons
        ),
        "judges' answers": variants.judges(report),
        "audit": accounts.audit(report, most_entries),
        "ledger": accounts.ledger(report, most_entries),
        "what this run can show": verdicts.sensitivity(report, interim),
        "guard profile": decisions.profile(report),
        "regression gate": decisions.gate(report),
    }
    sections = [
        Section(title, found, title in leading)
        for title, parts in (leading | trailing).items()
        if (found := [part for part in parts if not isinstance(part, Table) or part.rows])
    ]
    return Document(_INTERIM if interim else _headline(report), report.caveats, sections)


def _headline(report: Report) -> str:
    if found := report.factorial:
        effects = _findings({effect.factor: effect for effect in found.effects}, "factor")
        return f"Switched on, {effects}. {decisions.profile_sentence(found)}"
    if report.ranking:
        top = [rank.variant for rank in report.ranking if rank.best == 1]
        who = listed(top) if len(top) <= 3 else f"Any of {len(top)} variants"
        return (
            f"{who} {'ranks' if len(top) == 1 else 'could rank'} first of {len(report.ranking):,}."
        )
    if not any(comparison.delta for comparison in report.comparisons):
        rated = [_rate_of(variant) for variant in report.variants if variant.pass_rate]
        return f"{listed(rated)}." if rated else "There is no pass rate to report."
    if len(report.comparisons) > 1:
        named = {comparison.variant: comparison for comparison in report.comparisons}
        return f"Against {report.baseline}, {_findings(named, 'variant')}."
    only = report.comparisons[0]
    size = f"{points(only.delta, report.scale)} points on {count(only.tasks, 'task')}"
    if only.stopped and only.stopped.reason == "equivalent":
        return f"{only.variant} is equivalent to {only.baseline} within the margin: {size}."
    if only.provisional or only.verdict != "inconclusive":
        return f"{only.variant} is {_finding(only)} than {only.baseline}: {size}."
    if only.no_worse:
        margin = f"{report.margin:g} points"
        return f"{only.variant} is no worse than {only.baseline} within {margin}: {size}."
    return f"Inconclusive whether {only.variant} differs from {only.baseline}: {size}."


def _rate_of(variant: VariantSummary) -> str:
    if variant.score:
        return f"{variant.name} scores {measure(variant.score)}"
    return f"{variant.name} passes {rate(variant.pass_rate)}"


def _finding(found: Inference) -> str:
    return f"provisionally {found.provisional}" if found.provisional else found.verdict


def _findings(inferences: Mapping[str, Inference], noun: str) -> str:
    clauses = []
    for kind in ("better", "provisionally better", "worse", "provisionally worse", "inconclusive"):
        if names := [name for name, found in inferences.items() if _finding(found) == kind]:
            named = len(inferences if kind == "inconclusive" else names) <= 3
            subject = listed(names) if named else count(len(names), noun)
            clauses.append(f"{subject} {'is' if len(names) == 1 else 'are'} {kind}")
    return "; ".join(clauses)
