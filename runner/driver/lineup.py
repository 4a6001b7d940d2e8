"""From the names in `--variants` to the variants themselves.

A name is a base and any number of changes, joined by `+`. A change with no base applies to `full`.
"""

import re
from dataclasses import dataclass, replace

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.agents.built_in.guards import GUARDS, REMOVALS
from fairtrial.runner.agents.built_in.guards.chaos import RATE_LIMITS
from fairtrial.runner.agents.built_in.profile import guards_off
from fairtrial.runner.agents.built_in.prompts import built_in_prompt, load_prompt
from fairtrial.runner.agents.built_in.variant import BuiltInVariant
from fairtrial.runner.agents.class_variant import ClassVariant
from fairtrial.runner.agents.outside.definition import agent_names
from fairtrial.runner.agents.outside.variant import OutsideVariant, outside_variant
from fairtrial.runner.agents.protocol import Lineup, Variant
from fairtrial.runner.config.options import ModelOptions, VariantOptions
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.plugins.loading import BUILT_IN, chosen, source_digest
from fairtrial.runner.plugins.registry import Plugin

GATE = "gate"
PRESETS = {
    "ab": ("baseline", "full"),
    "ablate": ("full", *REMOVALS),
    "all": ("baseline", "no-gate", "full", "full+check", "full+review", *REMOVALS),
}
_BASES = ("baseline", "full", "no-gate", *REMOVALS, "profiled")


def variant_names(options: VariantOptions) -> list[str]:
    return [name for given in options.variants for name in PRESETS.get(given, [given])]


def resolve_lineup(options: VariantOptions, models: ModelOptions, plugin: Plugin) -> Lineup:
    if clash := plugin.variants.keys() & {*_BASES, *PRESETS, *plugin.agents}:
        raise InputError(f"a plugin's variant is named {clash.pop()!r}, which is built in")
    if not (names := variant_names(options)):
        raise InputError(f"--variants: name a variant, or one of {', '.join(PRESETS)}")
    resolver = _Resolver(options, models, plugin)
    metrics = chosen(plugin.metrics, options.metrics, "--metrics")
    added = {name: each for name, each in plugin.metrics.items() if name not in BUILT_IN.metrics}
    return Lineup({name: resolver.variant(name) for name in names}, metrics | added)


@dataclass(frozen=True)
class _Resolver:
    options: VariantOptions
    models: ModelOptions
    plugin: Plugin

    def variant(self, name: str) -> Variant:
        base, changes, prompt = self._expanded(name)
        models = [
            change.removeprefix("model:") for change in changes if change.startswith("model:")
        ]
        model = models[-1] if models else None
        changes = [change for change in changes if not change.startswith("model:")]
        if base in _BASES:
            return self._built_in(name, base, changes, model, prompt)
        kind = base.removeprefix("agent:")
        agent_class = None if kind in self.options.agents else self.plugin.agents.get(kind)
        if not agent_class and set(changes) <= {RATE_LIMITS}:
            return self._outside(name, kind, model, bool(changes))
        if not agent_class or changes or (model and not agent_class.needs_model):
            raise InputError(f"{name}: {base} cannot take {'+'.join(changes or models)}")
        if not agent_class.needs_model:
            return ClassVariant(name, kind, agent_class)
        if not (spec := self._spec(self._full_name(model or self.models.model or SIMULATED))):
            raise InputError(f"{name} needs a real model: pass --model")
        return ClassVariant(name, kind, agent_class, (spec,))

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
        if base not in (*_BASES, *self.plugin.agents) and not base.startswith("agent:"):
            raise self._unknown(name)
        return base, changes, prompt

    def _outside(self, name: str, agent: str, model: str | None, chaos: bool) -> OutsideVariant:
        variant = outside_variant(
            name, agent, model and self._full_name(model), self.options, self.models
        )
        if chaos and not variant.model:
            raise InputError(f"{name}: {RATE_LIMITS} needs an agent that calls a model")
        return replace(variant, rate_limits=chaos)

    def _built_in(
        self, name: str, base: str, changes: list[str], model: str | None, prompt: str | None
    ) -> BuiltInVariant:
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

        model = self._full_name(model) if model else self.models.model
        if not model:
            raise InputError(
                f"{name} needs a model: pass --model openai/NAME or anthropic/NAME, "
                "or --model sim to try fairtrial without one"
            )
        models = [model]
        if "route" in added:
            if not self.models.cheap_model:
                raise InputError(f"{name} needs --cheap-model")
            models.append(self._full_name(self.models.cheap_model))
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
        return BuiltInVariant(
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
        provider, slash, _ = (self.models.model or "").partition("/")
        return model if "/" in model or model == SIMULATED or not slash else f"{provider}/{model}"

    def _spec(self, model: str) -> ModelSpec | None:
        return None if model == SIMULATED else model_spec(model, self.models)

    def _unknown(self, name: str) -> InputError:
        extras = [guard for guard in self.plugin.guards if guard not in (*GUARDS, GATE)]
        known = [
            *_BASES,
            *self.plugin.agents,
            *(guard if guard.startswith("chaos:") else f"full+{guard}" for guard in extras),
            RATE_LIMITS,
            "full+plugins",
            *(f"strategy:{strategy}" for strategy in self.plugin.strategies),
            *(f"agent:{agent}" for agent in agent_names(self.options)),
            *self.plugin.variants,
        ]
        return InputError(
            f"--variants: unknown variant {name!r}{suggestion(name, [*known, *PRESETS])}\n"
            f"known: {', '.join(known)}, prompt:ID, model:ID\npresets: {', '.join(PRESETS)}"
        )
