"""Names, prompts, profiles, agent tables and prices, as users write them."""

import json
from pathlib import Path

import pytest

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.agents.built_in.guards import GUARDS
from fairtrial.runner.agents.built_in.prompts import built_in_prompt
from fairtrial.runner.agents.pricing import worst_case
from fairtrial.runner.commands.request import Request
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.spec import has_price
from fairtrial.runner.models.usage import Usage


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def variant(name, **options):
    return Request.of(variants=(name,), **{"model": "sim"} | options).lineup.variants[name]


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("preset", "count", "first"),
    [("ab", 2, "baseline"), ("ablate", 12, "full"), ("all", 16, "baseline")],
)
def test_presets_expand_to_variants_that_all_differ(preset, count, first):
    variants = Request.of(model="sim", variants=(preset, "full")).lineup.variants
    assert next(iter(variants)) == first
    assert len(variants) == len({json.dumps(v.definition) for v in variants.values()}) == count


def test_each_removal_takes_away_one_thing():
    full = set(variant("full").guards)
    assert full == {*GUARDS, "gate"} and not variant("baseline").guards
    assert full - set(variant("no-gate").guards) == {"gate"}
    for guard in GUARDS:
        assert full - set(variant(f"full-{guard}").guards) == {guard}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("full-nuge", {}, r"did you mean 'full-nudge'.*\nknown: baseline, full, .*agent:codex"),
        ("strategy:guess", {}, "strategy:plan-first"),
        ("full", {"model": None}, "needs a model"),
        ("full", {"model": "gpt-4o"}, "expected sim, a table under"),
        ("full", {"model": "anthropic/claude"}, "set ANTHROPIC_API_KEY"),
        ("full", {"model": "openai/m", "base_url": "localhost:8080"}, "--base-url: expected"),
        ("full", {"model": "openai/m", "base_url": "http://me:pw@localhost"}, "put the key in"),
        ("full", {"model": "openai/m", "prices": {"m": {"inptu": 1}}}, "did you mean 'input'"),
        ("full", {"model": "openai/m", "prices": {"m": {"input": 1}}}, "both input and output"),
        ("full", {"metrics": ("diff_lines",)}, "did you mean 'diff-lines'"),
        ("full+route", {}, "needs --cheap-model"),
        ("full+plugins", {}, "no plugin adds a guard"),
        ("gold+check", {}, "gold cannot take check"),
        ("prompt:../secret", {}, "an id is 1 to 40"),
        ("prompt:" + "x" * 41, {}, "an id is 1 to 40"),
        ("profiled", {}, "needs .fairtrial/profile.json"),
        ("agent:codex", {}, "needs a real model"),
        ("agent:b", {"agents": {"a": {"command": "x"}}}, "known: a, mini-swe-agent"),
        ("agent:a", {"agents": {"a": {"comand": "x"}}}, "did you mean 'command'"),
        ("agent:a", {"agents": {"a": {"install": "x"}}}, "command: missing"),
        ("agent:a", {"agents": {"a": {"extends": "b"}, "b": {"extends": "a"}}}, "a -> b -> a"),
        ("agent:a", {"agents": {"a": {"command": "x", "env": {"A;B": "1"}}}}, "env"),
        (
            "agent:a",
            {"agents": {"a": {"command": "x", "files": {"~/p": "absent"}}}},
            "absent: No such",
        ),
        ("agent:a", {"agents": {"a": {"command": "x", "files": {"p": "~nobody-/p"}}}}, "no home"),
        ("agent:a+chaos:429", {"agents": {"a": {"command": "x"}}}, "calls a model"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(name, options, message):
    with pytest.raises(InputError, match=message):
        fairtrial.run(variants=(name,), **{"model": "sim"} | options)


@pytest.mark.parametrize(
    "text",
    [
        "Be terse.\n---\nReally.",
        "---\ntitle: x\n---\nBe terse.\n---\nReally.\n",
        "\ufeff---\r\ntitle: x\r\n---\r\n\r\nBe terse.\r\n---\r\nReally.\r\n",
        "---\n---\nBe terse.\n---\nReally.",
    ],
)
def test_a_prompt_loses_its_front_matter_however_it_was_saved(text):
    save(".fairtrial/prompts/v1.2_b.md", text)
    assert variant("prompt:v1.2_b").prompt == "Be terse.\n---\nReally."


def test_the_projects_prompt_comes_before_the_home_folders():
    save("home/.fairtrial/prompts/a.md", "home a")
    save("home/.fairtrial/prompts/b.md", "home b")
    save(".fairtrial/prompts/a.md", "project a")
    prompts = [variant(f"prompt:{name}").prompt for name in ("a", "b", "base")]
    assert prompts == ["project a", "home b", built_in_prompt("base")]
    assert variant("prompt:a").definition != variant("prompt:b").definition
    with pytest.raises(InputError, match="found: a, b, base"):
        variant("prompt:c")


def test_a_profile_switches_guards_off_for_its_models_only():
    profiles = [{"model": "gpt-4*", "off": ["ledger", "index"]}, {"model": "sim", "off": ["lop"]}]
    save(".fairtrial/profile.json", json.dumps({"format": 1, "profiles": profiles}))
    profiled, full = (variant(name, model="openai/gpt-4o") for name in ("profiled", "full"))
    assert set(full.guards) - set(profiled.guards) == {"ledger", "index"}
    with pytest.raises(InputError, match="no profile is for openai/o3"):
        variant("profiled", model="openai/o3")
    with pytest.raises(InputError, match="did you mean 'loop'"):
        variant("profiled")


def test_a_profile_for_the_very_model_comes_before_a_pattern():
    profiles = [{"model": "gpt-*", "off": ["index"]}, {"model": "gpt-4o", "off": ["ledger"]}]
    save(".fairtrial/profile.json", json.dumps({"format": 1, "profiles": profiles}))
    assert set(GUARDS) - set(variant("profiled", model="openai/gpt-4o").guards) == {"ledger"}


def test_a_model_variant_takes_the_provider_of_the_runs_model():
    assert variant("model:small", model="openai/big").models[0].name == "openai/small"
    assert variant("model:anthropic/c", model=None).models[0].name == "anthropic/c"


def test_an_agent_inherits_all_that_it_does_not_change():
    agents = {
        "a": {"command": "run", "install": "get", "env": {"KEPT": "hunter2", "PLAN": "on"}},
        "b": {"extends": "a", "model": "openai/m", "env": {"PLAN": False}},
        "codex": {"extends": "codex", "install": "newer"},
    }
    child = variant("agent:b", agents=agents)
    assert (child.setup.command, child.runtime.install, [child.models[0].name]) == (
        "run",
        "get",
        ["openai/m"],
    )
    assert child.setup.env == {"KEPT": "hunter2", "PLAN": "false"}
    assert "hunter2" not in json.dumps(child.definition)
    newer = variant("agent:codex", agents=agents, model="openai/m")
    assert newer.runtime.install == "newer" and newer.setup.command.startswith("codex exec")


def test_a_plain_command_needs_no_runtime():
    agents = {"a": {"command": "true", "model": "none"}}
    plain = variant("agent:a", agents=agents, model="openai/m")
    assert plain.runtime is None and plain.models == []


def test_the_worst_case_follows_the_limits():
    prices = {"openai/m": {"input": 1, "output": 10, "context": 10_000, "max_reply": 1000}}
    options = {
        "model": "openai/m",
        "prices": prices,
        "agents": {"a": {"command": "x"}},
        "max_steps": 10,
    }

    def worst(name, followups=0, **more):
        return worst_case(
            variant(name, **options | more), Request.of(**options | more).options.limits, followups
        )

    assert worst("full") == Usage(100_000, 10_000, cost=pytest.approx(0.2))
    assert worst("full+review").tokens == 132_000
    assert worst("full+review", followups=1).tokens == 154_000
    assert worst("full", max_tokens=50_000).tokens == 51_000
    assert worst("agent:a") == Usage(None, None)
    assert worst("agent:a", max_tokens=50_000).cost == pytest.approx(0.6)
    assert worst("full", prices={}).cost is None
    assert worst("gold") == worst("full", model="sim") == Usage(0, 0, cost=0)


def test_well_known_models_have_a_price_offline():
    assert has_price("anthropic/claude-sonnet-4-5", ModelOptions())
    assert not has_price("openai/my-own-model", ModelOptions())
