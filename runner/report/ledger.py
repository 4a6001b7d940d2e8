"""Accounts for every planned session, and for everything spent."""

import numpy as np

from fairtrial.runner.report.model import Exclusion, Totals
from fairtrial.runner.report.sample import Arrays


def exclusions(arrays: Arrays) -> list[Exclusion]:
    results = arrays.results
    entries = set()
    for position in np.flatnonzero(arrays.excluded).tolist():
        row = results.fields(position)
        log = row.get("log")
        if log and (stored := results.stored(results.key(position))):
            log = str(stored[0].path / log)
        variant, trial = (
            (None, None) if row.get("scope") == "task" else (row["variant"], row["trial"])
        )
        reason = row.get("reason") or "no verdict was recorded"
        entries.add(Exclusion(row["task"], variant, trial, row.get("stage"), reason, log))
    return sorted(entries, key=lambda e: (e.task, e.variant or "", e.trial or 0, e.reason))


def totals(arrays: Arrays) -> Totals:
    results = arrays.results
    planned, passed, excluded = results.planned.total(), arrays.passed.sum(), arrays.excluded.sum()
    lost = [spend for run, names in results.runs for spend in run.lost if spend.variant in names]
    lost_costs = [spend.cost for spend in lost if spend.cost is not None]
    tokens = _known_sum(arrays, "tokens")
    return Totals(
        planned=planned,
        passed=int(passed),
        failed=len(results) - int(passed + excluded),
        excluded=int(excluded),
        not_run=planned - len(results),
        saved=sum(
            results.planned[variant] - len(arrays.everything(variant))
            for variant in results.variants
            if arrays.last_look(variant)
        ),
        tokens=None if tokens is None else round(tokens),
        cost=_known_sum(arrays, "cost"),
        lost_tokens=sum(spend.tokens for spend in lost),
        lost_cost=sum(lost_costs) if lost_costs else None,
    )


def _known_sum(arrays: Arrays, column: str) -> float | None:
    values = arrays.numbers(column)
    return None if np.isnan(values).all() else float(np.nansum(values))
