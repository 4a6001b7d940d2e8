"""`--factors`: the rows of a factorial design, and the variant that each row is on each task."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from fairtrial.errors import InputError
from fairtrial.runner.agents.built_in.guards import GUARDS
from fairtrial.runner.agents.protocol import Lineup, Variant
from fairtrial.runner.config.options import VariantOptions
from fairtrial.runner.store.designs import FactorialRow
from fairtrial.runner.store.manifest import Manifest
from fairtrial.text import listed

ALL_GUARDS = "guards"
# A variant has one value of each of these, so a second change would undo the first.
_SETTINGS = ("model", "effort", "temperature", "prompt")


def design_rows(
    options: VariantOptions, baseline: str | None, seed: int, stored: Manifest | None
) -> dict[str, FactorialRow]:
    """By the names that they have in the run."""
    from fairtrial.stats.factorial import MAX_FACTORS, design_size

    factors = tuple(dict.fromkeys(factor.removeprefix("+") for factor in options.factors))
    base = baseline = _baseline(options, baseline, stored)
    if factors == (ALL_GUARDS,):
        kind, *changes = baseline.split("+")
        if kind != "full":
            raise InputError(f"--factors guards switches the guards of `full`, not of {baseline}")
        base, factors = "+".join(["baseline", "gate", *changes]), tuple(GUARDS)
    elif ALL_GUARDS in factors:
        raise InputError("--factors guards takes no other factor; name each guard instead")
    if len(factors) > MAX_FACTORS:
        raise InputError(f"--factors: {len(factors)} factors; the limit is {MAX_FACTORS}")
    for setting in _SETTINGS:
        if len(rivals := [factor for factor in factors if factor.startswith(f"{setting}:")]) > 1:
            raise InputError(f"--factors: {listed(rivals)} cannot be on together; use --variants")
    return {
        f"design-{row + 1:02}": FactorialRow(
            base=base, baseline=baseline, factors=factors, seed=seed, row=row
        )
        for row in range(design_size(len(factors)))
    }


def factorial_lineup(
    rows: dict[str, FactorialRow], tasks: Sequence[str], resolve: Callable[[list[str]], Lineup]
) -> Lineup:
    """In the plan, every row stands for the variant with all the factors on."""
    design = next(iter(rows.values()))
    alone = {factor: f"{design.base}+{factor}" for factor in design.factors}
    all_on = "+".join([design.base, *design.factors])
    names = {
        (task, name): "+".join([design.base, *row.factors_on(task)])
        for task in tasks
        for name, row in rows.items()
    }
    lineup = resolve([*dict.fromkeys([design.base, *alone.values(), all_on, *names.values()])])
    variants = lineup.variants
    for factor, name in alone.items():
        if _settings(variants[name]) == _settings(variants[design.base]):
            raise InputError(f"--factors: {factor} changes nothing in {design.base}")
    return replace(
        lineup,
        variants=dict.fromkeys(rows, variants[all_on]),
        by_task={session: variants[name] for session, name in names.items()},
    )


def _baseline(options: VariantOptions, wanted: str | None, stored: Manifest | None) -> str:
    designs = stored.designs.values() if stored else ()
    earlier = next((design.factorial for design in designs if design.factorial), None)
    if stored and not earlier:
        raise InputError("--factors needs a run of its own; choose another --out")
    # A resumed run lists its own variants, and the default preset is nobody's choice.
    named = [n for n in options.variants if n != "ab" and not (stored and n in stored.variants)]
    if len(chosen := {*named, *filter(None, [wanted])}) > 1:
        raise InputError(f"--factors changes one variant, not {listed(sorted(chosen))}")
    default = "full" if ALL_GUARDS in options.factors else "baseline"
    return next(iter(chosen), earlier.baseline if earlier else default)


def _settings(variant: Variant) -> str:
    """Naming a guard that is already on only moves it within its list."""
    parts = variant.definition.items()
    unordered = {k: sorted(map(str, v)) if isinstance(v, list) else v for k, v in parts}
    return json.dumps(unordered, sort_keys=True, default=str)
