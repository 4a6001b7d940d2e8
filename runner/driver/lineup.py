"""From the names in `--variants` to the variants themselves.

A name is a base and any number of changes, joined by `+`. A change with no base applies to `full`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.agents.ablation.changes import FILE_CHANGES, FileChanges
from fairtrial.runner.agents.built_in.guards import GUARDS, REMOVALS
from fairtrial.runner.agents.built_in.guards.chaos import RATE_LIMITS
from fairtrial.runner.agents.built_in.profile import guards_off
from fairtrial.runner.agents.built_in.prompts import built_in_prompt, load_prompt
from fairtrial.runner.agents.built_in.variant import BuiltInVariant
from fairtrial.runner.agents.class_variant import ClassVariant
from fairtrial.runner.agents.outside.definition import agent_definition, agent_names
from fairtrial.runner.agents.outside.routing import Routing
from fairtrial.runner.agents.outside.variant import OutsideVariant, at_version, outside_variant
from fairtrial.runner.agents.protocol import Lineup, Variant
from fairtrial.runner.config.options import ModelOptions, VariantOptions
from fairtrial.runner.models.connecting import check_settings
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec, named_like_main
from fairtrial.runner.plugins.loading import BUILT_IN, chosen, source_digest
from fairtrial.runner.plugins.registry import Plugin

GATE = "gate"
PRESETS = {
    "ab": ("baseline", "full"),
    "ablate": ("full", *REMOVALS),
    "all": ("baseline", "no-gate", "full", "full+check", "full+review", *REMOVALS),
}
_BASES = ("baseline", "full", "no-gate", *REMOVALS, "profiled")
_SETTINGS = ("effort:", "temperature:")
_STANDING_ALONE = ("prompt:", "model:", "chaos:", "strategy:", *_SETTINGS, *FILE_CHANGES)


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
    variants = {name: resolver.variant(name) for name in names}
    _watch_removals(variants.values())
    return Lineup(variants, metrics | added)


def _watch_removals(variants: Iterable[Variant]) -> None:
    """Removing a file changes nothing unless the other variants read it, so they note that."""
    changes = [v.changes for v in variants if isinstance(v, (BuiltInVariant, OutsideVariant))]
    removed = tuple({path for each in changes for path in each.removed.values()})
    for each in changes:
        each.watched = removed


@dataclass(frozen=True)
class _Changes:
    """What follows the base in a variant's name, by kind."""

    model: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    others: tuple[str, ...] = ()

    @staticmethod
    def of(changes: list[str]) -> "_Changes":
        valued = [change for change in changes if change.startswith(("model:", *_SETTINGS))]
        values = dict(change.split(":", 1) for change in valued)
        files = tuple(change for change in changes if change.startswith(FILE_CHANGES))
        others = tuple(change for change in changes if change not in (*valued, *files))
        return _Changes(values.pop("model", None), values, files, others)


@dataclass(frozen=True)
class _Resolver:
    options: VariantOptions
    models: ModelOptions
    plugin: Plugin

    def variant(self, name: str) -> Variant:
        base, given, prompt = self._expanded(name)
        changes = _Changes.of(given)
        if base in _BASES:
            return self._built_in(name, base, changes, prompt)
        kind = base.removeprefix("agent:")
        agent_class = None if kind in self.options.agents else self.plugin.agents.get(kind)
        if not agent_class:
            return self._outside(name, kind, changes)
        if changes.others or changes.files or (given and not agent_class.needs_model):
            refused = [*changes.others, *changes.files] or given
            raise InputError(f"{name}: {base} cannot take {'+'.join(refused)}")
        if not agent_class.needs_model:
            return ClassVariant(name, kind, agent_class)
        if not (spec := self._called_here(name, changes.model or self.models.model, changes)):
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
        if base.startswith(_STANDING_ALONE):
            base, changes = "full", [base, *changes]
        if base not in (*_BASES, *self.plugin.agents) and not base.startswith("agent:"):
            raise self._unknown(name)
        return base, changes, prompt

    def _outside(self, name: str, agent: str, changes: _Changes) -> OutsideVariant:
        setup = agent_definition(agent, self.options)
        for change in changes.others:
            if change.startswith("version:"):
                setup = at_version(setup, change.removeprefix("version:"), name)
            elif change != RATE_LIMITS:
                raise InputError(f"{name}: agent:{agent} cannot take {change}")
        named = changes.model or setup.model
        model = None if named == "none" else named or self.models.model
        spec = self._spec(name, model, changes, proxied=True)
        required = bool(setup.needs_model or named or changes.settings)
        routing = Routing(spec, self.models, setup.side_models, required) if spec else None
        variant = outside_variant(name, agent, setup, routing, self.options)
        variant.changes.add(changes.files, name)
        if RATE_LIMITS in changes.others and not spec:
            raise InputError(f"{name}: {RATE_LIMITS} needs an agent that calls a model")
        return replace(variant, rate_limits=RATE_LIMITS in changes.others)

    def _built_in(
        self, name: str, base: str, changes: _Changes, prompt: str | None
    ) -> BuiltInVariant:
        available = self.plugin.guards | {
            f"strategy:{key}": strategy for key, strategy in self.plugin.strategies.items()
        }
        added: list[str] = []
        for change in changes.others:
            if change.startswith("prompt:"):
                prompt = load_prompt(change.removeprefix("prompt:"))
            elif change == "plugins":
                added += self._plugin_guards(name)
            elif change in available:
                added.append(change)
            elif change != RATE_LIMITS:
                raise self._unknown(name)

        if not (model := changes.model or self.models.model):
            raise InputError(
                f"{name} needs a model: pass --model openai/NAME or anthropic/NAME, "
                "or --model sim to try fairtrial without one"
            )
        specs = [self._called_here(name, model, changes)]
        if "route" in added:
            if not self.models.cheap_model:
                raise InputError(f"{name} needs --cheap-model")
            specs.append(self._called_here(name, self.models.cheap_model, _Changes()))
        if any(specs) and not all(specs):
            raise InputError(f"{name}: the simulated model cannot share a session with a real one")

        off = {"baseline": {*GUARDS, GATE}, "no-gate": {GATE}}.get(
            base, {base.removeprefix("full-")}
        )
        if base == "profiled":
            off = guards_off(specs[0].name if specs[0] else SIMULATED, GUARDS)
        kept = [guard for guard in GUARDS if guard not in off]
        # The first guard to answer a hook wins. Additions come before those of `full`, so that a
        # strategy takes a silent reply before `nudge`, and after the gate, which costs no tokens.
        guards = {key: available[key] for key in [*([] if GATE in off else [GATE]), *added, *kept]}
        files = FileChanges()
        files.add(changes.files, name)
        return BuiltInVariant(
            name,
            prompt or built_in_prompt("base"),
            tuple(specs),
            guards,
            rate_limits=RATE_LIMITS in changes.others,
            changes=files,
            plugin_code=tuple(filter(None, map(source_digest, guards.values()))),
        )

    def _plugin_guards(self, name: str) -> list[str]:
        if guards := [guard for guard in self.plugin.guards if guard not in BUILT_IN.guards]:
            return guards
        raise InputError(f"{name}: no plugin adds a guard; pass one with --plugin FILE")

    def _spec(
        self, name: str, model: str | None, changes: _Changes, *, proxied: bool = False
    ) -> ModelSpec | None:
        """None is the simulated model, or no model."""
        if model and model != SIMULATED:
            spec = model_spec(named_like_main(model, self.models), self.models, proxied=proxied)
            return spec.changed(changes.settings, name)
        if changes.settings:
            raise InputError(f"{name}: {' and '.join(changes.settings)} needs a real model")
        return None

    def _called_here(self, name: str, model: str | None, changes: _Changes) -> ModelSpec | None:
        """The proxy writes settings into a request itself, but the library may drop one."""
        if spec := self._spec(name, model, changes):
            check_settings(spec, name)
        return spec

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
            f"known: {', '.join(known)}, prompt:ID, model:ID, effort:LEVEL, temperature:T, "
            "file:PATH, without:PATH\n"
            f"presets: {', '.join(PRESETS)}"
        )
