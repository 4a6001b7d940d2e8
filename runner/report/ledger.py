"""Accounts for every planned session, and for everything spent."""

from collections import Counter

import numpy as np

from fairtrial.runner.report.model import Exclusion, Totals
from fairtrial.runner.report.sample import Arrays
from fairtrial.runner.store.manifest import Spend


def exclusions(arrays: Arrays) -> list[Exclusion]:
    results = arrays.results
    entries = set()
    for position in np.flatnonzero(arrays.excluded).tolist():
        row = results.fields(position)
        log = row.get("log")
        if log and (stored := results.stored(results.keys[position])):
            log = str(stored[0].path / log)
        _, variant, trial = (None,) * 3 if row.get("scope") == "task" else results.keys[position]
        reason = row.get("reason") or "no verdict was recorded"
        entries.add(Exclusion(row["task"], variant, trial, row.get("stage"), reason, log))
    return sorted(entries, key=lambda e: (e.task, e.variant or "", e.trial or 0, e.reason))


def totals(arrays: Arrays) -> Totals:
    results = arrays.results
    planned, present = results.planned, Counter(results.column("variant"))
    outcomes = Counter(results.column("outcome"))
    besides = [spend for run, names in results.runs for spend in run.lost if spend.variant in names]
    lost, judging = (
        [spend for spend in besides if spend.judging is kind] for kind in (False, True)
    )
    tokens = _known_sum(arrays, "tokens")
    return Totals(
        planned=planned.total(),
        passed=outcomes["pass"],
        failed=outcomes["fail"],
        excluded=outcomes["excluded"],
        not_run=planned.total() - len(results),
        saved=sum(planned[v] - present[v] for v in results.variants if results.last_look(v)),
        tokens=None if tokens is None else round(tokens),
        cost=_known_sum(arrays, "cost"),
        lost_tokens=sum(spend.tokens for spend in lost),
        lost_cost=_cost(lost),
        judge_tokens=sum(spend.tokens for spend in judging),
        judge_cost=_cost(judging),
    )


def _cost(spends: list[Spend]) -> float | None:
    costs = [spend.cost for spend in spends if spend.cost is not None]
    return round(sum(costs), 9) if costs else None


def _known_sum(arrays: Arrays, column: str) -> float | None:
    """Sessions that were copied from an earlier run were paid for there."""
    copied = np.array(arrays.results.columns.get("copied_from"), dtype=bool)
    values = np.where(copied, np.nan, arrays.numbers(column))
    return None if np.isnan(values).all() else float(np.nansum(values))
