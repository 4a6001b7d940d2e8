import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import cloudpickle
import pytest
from agent_sessions import FINISH, play_script, shell

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.commands.request import Request

SAMPLE = Path(__file__).parents[2] / "support" / "sample_plugin.py"


@pytest.mark.parametrize("variant", ["full+plugins", "full+no-rm", "lean"])
def test_a_plugins_guard_acts_in_the_variants_that_ask_for_it(sandbox_with, variant):
    sandbox, script = sandbox_with({"kept": "yes"}), [shell("rm kept"), FINISH]
    played = play_script(variant, sandbox, script, plugin=(SAMPLE,))
    assert played.trace.guards["no-rm"] == 1 and sandbox.read("kept") == b"yes"
    assert played.shown.startswith("Be terse.") == (variant == "lean")


def test_a_plugin_leaves_full_as_it_was_and_adds_a_strategy_tasks_and_a_metric():
    names = ("full", "strategy:polite")
    request = partial(
        Request.of, model="sim", variants=names, plugin=(SAMPLE,), metrics=("overclaim",)
    )
    lineup = request().lineup
    assert lineup.variants["full"] == Request.of(model="sim").lineup.variants["full"]
    assert "strategy:polite" in lineup.variants["strategy:polite"].guards
    assert list(lineup.metrics) == ["overclaim", "patch-bytes"]
    assert [problem.task.id for problem in request().suite[13:]] == ["times-2", "times-5"]


def test_a_lineup_works_where_the_plugins_file_is_not_and_holds_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-real-key-0123456789")
    file = Path(shutil.copy(SAMPLE, tmp_path))
    request = partial(
        Request.of, model="openai/m", variants=("lean", "agent:codex"), plugin=(file,)
    )
    sent = cloudpickle.dumps(request().lineup)
    file.unlink()
    worker = """
import pickle, sys, types
from fairtrial.runner.models.conversation import Call
lineup = pickle.load(sys.stdin.buffer)
guard = lineup.variants["lean"].guards["no-rm"]("no-rm", None)
guard.fire = str
print(guard.before_call(Call("1", "shell", {"command": "rm x"})))
print(lineup.metrics["patch-bytes"](None, types.SimpleNamespace(patch=b"abc")))
"""
    assert b"the-real-key" not in sent
    printed = subprocess.check_output([sys.executable, "-c", worker], input=sent)
    assert printed == b"Do not remove files.\n3\n"


def test_editing_a_guard_changes_its_variants_definition(tmp_path):
    file = Path(shutil.copy(SAMPLE, tmp_path))
    request = partial(Request.of, model="sim", variants=("lean",), plugin=(file,))
    before = request().lineup.variants["lean"].definition
    file.write_text(file.read_text().replace('"rm"', '"mv"'))
    assert request().lineup.variants["lean"].definition != before


def test_an_installed_package_is_found_by_its_entry_point(tmp_path, monkeypatch):
    shutil.copy(SAMPLE, tmp_path / "installed_plugin.py")
    (info := tmp_path / "installed-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: installed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fairtrial.plugins]\nmine = installed_plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    lean = Request.of(model="sim", variants=("lean",)).lineup.variants["lean"]
    assert list(lean.guards) == ["no-rm"] and lean.definition["plugins"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = (", r"p\.py:3: SyntaxError"),
        ("\nimport absent", r"p\.py:4: ModuleNotFoundError"),
        ("del plugin", "defines neither"),
        ("plugin.guard('nudge')(Guard)", "guards: 'nudge' is already taken"),
        ("@plugin.metric\ndef m(row, artifacts): pass", "expected a name"),
        ("plugin.guard('g')(len)", "expected a subclass of Guard"),
        ("plugin.variant('full')", "which is built in"),
        ("plugin.variant('mine', 'mine+check')", "based on itself"),
    ],
)
def test_a_broken_plugin_is_named_with_the_cause(tmp_path, code, message):
    (file := tmp_path / "p.py").write_text(
        f"from fairtrial import Guard, Plugin\nplugin = Plugin()\n{code}"
    )
    with pytest.raises(InputError, match=message):
        fairtrial.plan(model="sim", variants="mine", plugin=file)
