"""From the names in `--variants` to the variants themselves.

A name is a base and any number of changes, joined by `+`. A change with no base applies to `full`.
"""

import re
from dataclasses import dataclass, replace

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.agents.built_in.guards import GUARDS
from fairtrial.runner.agents.built_in.guards.chaos import RATE_LIMITS
from fairtrial.runner.agents.built_in.profile import guards_off
from fairtrial.runner.agents.built_in.prompts import built_in_prompt, load_prompt
from fairtrial.runner.agents.built_in.variant import Harness
from fairtrial.runner.agents.outside.definition import agent_names
from fairtrial.runner.agents.outside.variant import OutsideVariant, outside_variant
from fairtrial.runner.agents.protocol import Lineup, Variant
from fairtrial.runner.agents.reference import ReferenceVariant
from fairtrial.runner.config.options import Settings
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.plugins.loading import BUILT_IN, chosen, load_plugins, source_digest
from fairtrial.runner.plugins.registry import Plugin

GATE = "gate"
REMOVALS = tuple(f"full-{guard}" for guard in GUARDS)
PRESETS = {
    "ab": ("baseline", "full"),
    "ablate": ("full", *REMOVALS),
    "all": ("baseline", "no-gate", "full", "full+check", "full+review", *REMOVALS),
}
_BASES = ("baseline", "full", "no-gate", *REMOVALS, "profiled", "gold", "noop")


def variant_names(settings: Settings) -> list[str]:
    return [name for given in settings.variants for name in PRESETS.get(given, [given])]


def resolve_lineup(settings: Settings, *, need_keys: bool = True) -> Lineup:
    """Without `need_keys`, a lineup that can be planned but perhaps not run."""
    plugin = load_plugins(settings)
    if clash := plugin.variants.keys() & {*_BASES, *PRESETS}:
        raise InputError(f"a plugin's variant is named {clash.pop()!r}, which is built in")
    if not (names := variant_names(settings)):
        raise InputError(f"--variants: name a variant, or one of {', '.join(PRESETS)}")
    resolver = _Resolver(settings, plugin)
    variants = {name: resolver.variant(name) for name in names}
    # A cluster's workers have their own environment, which cannot be seen from here.
    if need_keys and settings.ray in (None, "local"):
        for model in {model for variant in variants.values() for model in variant.paid_models}:
            if (spec := model_spec(model, settings)).lacks_key:
                raise InputError(f"{model} needs a key: set {spec.key_variable}")
    metrics = chosen(plugin.metrics, settings.metrics, "--metrics")
    added = {
        name: metric for name, metric in plugin.metrics.items() if name not in BUILT_IN.metrics
    }
    return Lineup(variants, metrics | added)


@dataclass(frozen=True)
class _Resolver:
    settings: Settings
    plugin: Plugin

    def variant(self, name: str) -> Variant:
        base, changes, prompt = self._expanded(name)
        models = [
            change.removeprefix("model:") for change in changes if change.startswith("model:")
        ]
        model = models[-1] if models else None
        changes = [change for change in changes if not change.startswith("model:")]
        if base in ("gold", "noop") and not changes and not models:
            return ReferenceVariant(name, needs_reference=base == "gold")
        if base.startswith("agent:") and set(changes) <= {RATE_LIMITS}:
            return self._outside(name, base.removeprefix("agent:"), model, bool(changes))
        if base in ("gold", "noop") or base.startswith("agent:"):
            raise InputError(f"{name}: {base} cannot take {'+'.join(changes or models)}")
        return self._harness(name, base, changes, model, prompt)

    def _expanded(self, name: str) -> tuple[str, list[str], str | None]:
        """The base, the changes, and the prompt if a plugin's variant gives one."""
        base, *changes = name.split("+")
        prompt, followed = None, set()
        while named := self.plugin.variants.get(base):
            if base in followed:
                raise InputError(f"the plugin's variant {base!r} is based on itself")
            followed.add(base)
            prompt = prompt or named.prompt
            base, *changes = [*named.base.split("+"), *changes]
        if re.match("(prompt|model|chaos|strategy):", base):
            base, changes = "full", [base, *changes]
        if base not in _BASES and not base.startswith("agent:"):
            raise self._unknown(name)
        return base, changes, prompt

    def _outside(self, name: str, agent: str, model: str | None, chaos: bool) -> OutsideVariant:
        variant = outside_variant(name, agent, model and self._full_name(model), self.settings)
        if chaos and not variant.model:
            raise InputError(f"{name}: {RATE_LIMITS} needs an agent that calls a model")
        return replace(variant, rate_limits=chaos)

    def _harness(
        self, name: str, base: str, changes: list[str], model: str | None, prompt: str | None
    ) -> Harness:
        available = self.plugin.guards | {
            f"strategy:{key}": strategy for key, strategy in self.plugin.strategies.items()
        }
        added: list[str] = []
        for change in changes:
            if change.startswith("prompt:"):
                prompt = load_prompt(change.removeprefix("prompt:"))
            elif change == "plugins":
                added += self._plugin_guards(name)
            elif change in available:
                added.append(change)
            elif change != RATE_LIMITS:
                raise self._unknown(name)

        model = self._full_name(model) if model else self.settings.model
        if not model:
            raise InputError(
                f"{name} needs a model: pass --model openai/NAME or anthropic/NAME, "
                "or --model sim to try fairtrial without one"
            )
        models = [model]
        if "route" in added:
            if not self.settings.cheap_model:
                raise InputError(f"{name} needs --cheap-model")
            models.append(self._full_name(self.settings.cheap_model))
        if SIMULATED in models and set(models) != {SIMULATED}:
            raise InputError(f"{name}: the simulated model cannot share a session with a real one")

        off = {"baseline": {*GUARDS, GATE}, "no-gate": {GATE}}.get(
            base, {base.removeprefix("full-")}
        )
        if base == "profiled":
            off = guards_off(model, GUARDS)
        kept = [guard for guard in GUARDS if guard not in off]
        # The first guard to answer a hook wins. Additions come before those of `full`, so that a
        # strategy takes a silent reply before `nudge`, and after the gate, which costs no tokens.
        guards = {key: available[key] for key in [*([] if GATE in off else [GATE]), *added, *kept]}
        return Harness(
            name,
            prompt or built_in_prompt("base"),
            tuple(map(self._spec, models)),
            guards,
            rate_limits=RATE_LIMITS in changes,
            plugin_code=tuple(filter(None, map(source_digest, guards.values()))),
        )

    def _plugin_guards(self, name: str) -> list[str]:
        if guards := [guard for guard in self.plugin.guards if guard not in BUILT_IN.guards]:
            return guards
        raise InputError(f"{name}: no plugin adds a guard; pass one with --plugin FILE")

    def _full_name(self, model: str) -> str:
        """A model that names no provider is another model of `--model`'s provider."""
        provider, slash, _ = (self.settings.model or "").partition("/")
        return model if "/" in model or model == SIMULATED or not slash else f"{provider}/{model}"

    def _spec(self, model: str) -> ModelSpec | None:
        return None if model == SIMULATED else model_spec(model, self.settings)

    def _unknown(self, name: str) -> InputError:
        extras = [guard for guard in self.plugin.guards if guard not in (*GUARDS, GATE)]
        known = [
            *_BASES,
            *(guard if guard.startswith("chaos:") else f"full+{guard}" for guard in extras),
            RATE_LIMITS,
            "full+plugins",
            *(f"strategy:{strategy}" for strategy in self.plugin.strategies),
            *(f"agent:{agent}" for agent in agent_names(self.settings)),
            *self.plugin.variants,
        ]
        return InputError(
            f"--variants: unknown variant {name!r}{suggestion(name, [*known, *PRESETS])}\n"
            f"known: {', '.join(known)}, prompt:ID, model:ID\npresets: {', '.join(PRESETS)}"
        )
