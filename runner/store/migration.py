"""Reads the manifests of earlier formats as today's. Their journals need no change."""

from typing import Any

from fairtrial.credentials import is_secret_name, masked, server_name
from fairtrial.hashing import digest

# The commands of the three presets of format 1. A preset's command now counts as code.
_PRESET_COMMANDS = (
    "b8794b4e067021db95c273c6",
    "133559081f7494f4ebb8266b",
    "e72acbc04e8fcfdb49568e72",
)


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    settings = dict(manifest.get("settings", {}))
    if kubernetes := settings.pop("kubernetes", None):
        settings["backends"] = {"kubernetes": kubernetes}
    tasks = manifest.get("tasks", {})
    variants = manifest.get("variants", {})
    return {name: value for name, value in manifest.items() if name != "grader"} | {
        "format": 2,
        "settings": masked(settings) | {"variants": list(variants)},
        "tasks": {name: task | {"grader": manifest.get("grader")} for name, task in tasks.items()},
        "variants": {name: _variant(name, each, settings) for name, each in variants.items()},
    }


def _variant(name: str, variant: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    definition = dict(variant["definition"])
    if env := definition.get("env"):
        definition["env"] = {key: None if is_secret_name(key) else env[key] for key in env}
    if digest(definition.get("command")) in _PRESET_COMMANDS:
        del definition["command"]
    if "models" in definition:
        definition["models"] = [_model(model, settings) for model in definition["models"]]
    simulated = variant.get("simulated", False)
    # Only --base-url was recorded, and it is known to have served only the variants of --model.
    on_main_model = "model:" not in name and (
        definition.get("models") or definition.get("model") == settings.get("model")
    )
    known = settings.get("base_url") and on_main_model and not simulated
    return variant | {
        "definition": masked(definition),
        "servers": [server_name(settings["base_url"])] if known else None,
        "has_reference": simulated or definition.get("kind") == "gold" or name == "gold",
    }


def _model(model: Any, settings: dict[str, Any]) -> Any:
    """Format 1 recorded its default cap on replies as if the user had chosen it."""
    if not isinstance(model, dict):
        return model
    prices = settings.get("prices") or {}
    table = prices.get(model["name"]) or prices.get(model["name"].partition("/")[2]) or {}
    return model if "max_reply" in table else model | {"max_reply": None}
