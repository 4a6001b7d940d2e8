"""What each variant's model calls were like, and whether its changes took effect."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fairtrial.runner.report.document import Table
from fairtrial.runner.report.results import Results
from fairtrial.text import count, listed

_MISSED = {
    "file": "its text never reached the model",
    "without": "no variant that had that file showed it to the model, or this one saw it anyway",
    "skill": "the skill was never loaded",
    "mcp": "none of its tools was ever called",
}
_SETTINGS = ("effort:", "temperature:")


@dataclass
class Effect:
    took_effect: int = 0
    sessions: int = 0


@dataclass
class ModelUse:
    # Calls by the model that answered and the settings that were sent.
    calls: Counter[str] = field(default_factory=Counter)
    finish_reasons: Counter[str] = field(default_factory=Counter)
    effects: dict[str, Effect] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def model_use(results: Results) -> dict[str, ModelUse]:
    """By variant, for those that have any. The rows of a factorial design count as one."""
    uses: dict[str, ModelUse] = defaultdict(ModelUse)
    names = {v: "the design" if results.design(v).factorial else v for v in results.variants}
    variants, columns = [names[variant] for variant in results.column("variant")], results.columns
    for variant, calls in zip(variants, columns.get("model_calls", ()), strict=False):
        if calls:
            uses[variant].calls.update(calls)
    for variant, reasons in zip(variants, columns.get("finish_reasons", ()), strict=False):
        if reasons:
            uses[variant].finish_reasons.update(reasons)
    for variant, warnings in zip(variants, columns.get("warnings", ()), strict=False):
        for warning in warnings or ():
            if warning not in uses[variant].warnings:
                uses[variant].warnings.append(warning)
    for variant, change, took_effect in _effects(results):
        effect = uses[names[variant]].effects.setdefault(change, Effect())
        effect.sessions += 1
        effect.took_effect += took_effect
    return {variant: uses[variant] for variant in names.values() if variant in uses}


def _effects(results: Results) -> Iterator[tuple[str, str, bool]]:
    """Removing a file takes effect only on a task where a variant that kept it read it."""
    columns = (*map(results.column, ("variant", "task")), results.columns.get("effects", ()))
    noted = [
        (variant, task, *name.partition(":")[::2], seen)
        for variant, task, effects in zip(*columns, strict=False)
        for name, seen in (effects or {}).items()
    ]
    read: dict[tuple[str, str], bool] = {}
    for _, task, kind, path, seen in noted:
        if kind == "read":
            read[task, path] = seen or read.get((task, path), False)
    for variant, task, kind, path, seen in noted:
        if kind != "read":
            mattered = kind != "without" or read.get((task, path), True)
            yield variant, f"{kind}:{path}", seen and mattered


def model_caveats(uses: Mapping[str, ModelUse], baseline: str) -> Iterator[str]:
    for variant, use in uses.items():
        for change, effect in use.effects.items():
            if not effect.took_effect:
                why = _MISSED.get(change.partition(":")[0], "it was never used")
                yield (
                    f"NO EFFECT. {variant} never differed by {change} in "
                    f"{count(effect.sessions, 'session')}: {why}. No result is due to that change."
                )
        reference = uses.get(baseline, ModelUse()).calls
        only_settings = variant != baseline and _unset(variant) == _unset(baseline)
        if only_settings and use.calls and use.calls.keys() == reference.keys():
            yield (
                f"NO EFFECT. {variant} never differed from {baseline}: both called "
                f"{listed(sorted(use.calls))}."
            )
    for variant, use in uses.items():
        yield from (f"{variant} warned: {warning}" for warning in use.warnings[:3])
    if cut := _counted(uses, "length"):
        yield f"Replies were cut off at `max_reply` or the model's own limit: {cut}."
    if lost := _counted(uses, "lost"):
        yield f"Calls timed out or broke off, and their cost is an estimate: {lost}."


def _unset(variant: str) -> list[str]:
    return [part for part in variant.split("+") if not part.startswith(_SETTINGS)] or ["full"]


def _counted(uses: Mapping[str, ModelUse], reason: str) -> str:
    counts = {variant: use.finish_reasons[reason] for variant, use in uses.items()}
    found = [f"{number:,} of {variant}" for variant, number in counts.items() if number]
    return listed(found) if found else ""


def effects_table(uses: Mapping[str, ModelUse]) -> Iterator[Table]:
    rows = [
        [variant, change, f"{effect.took_effect:,} of {effect.sessions:,}"]
        for variant, use in uses.items()
        for change, effect in use.effects.items()
    ]
    yield Table(["variant", "change", "sessions"], rows)


def calls_table(uses: Mapping[str, ModelUse]) -> Iterator[Table]:
    rows = [
        [variant, call, f"{number:,}"]
        for variant, use in uses.items()
        for call, number in use.calls.most_common(10)
    ]
    yield Table(["variant", "model and settings", "calls"], rows)
