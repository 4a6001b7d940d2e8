"""The limits of docs/reference.md, at their real size but for a build's hour."""

import os

import pytest
from asking import preparing
from projects import BUGGY, FIX, write_agents, write_lines, write_task

import fairtrial
from fairtrial.errors import TaskError
from fairtrial.images import builder, docker_layers, layers, local_layers

MIB = 2**20
TEXT = "yes $(printf %0200d 1) | head -c"
LOCAL = {"cases": "tasks", "sandbox": "local", "out": "out"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.isolated
def test_a_patch_a_commands_output_and_a_test_log_are_held_to_their_limits(tmp_path):
    check = f"echo first; {TEXT} 3M; echo last; grep -q 'a + b' calc.py"
    write_task(tmp_path / "tasks", files={"calc.py": BUGGY, "data": ""}, check=check)
    commands = {
        "grows": f"{FIX}; {TEXT} 33M >data",
        "adds": f"{FIX}; {TEXT} 17M >new",
        "prints": f"{FIX}; yes",
    }
    results = fairtrial.run(variants=write_agents(tmp_path, commands), trials=1, **LOCAL)
    adds, grows, prints = sorted(results.rows, key=lambda row: row.variant)
    assert (grows.outcome, grows.reason) == ("fail", "the patch is over 32 MiB")
    assert (adds.outcome, adds.notes[0].endswith(": new")) == ("pass", True)
    assert (prints.outcome, prints.stop) == ("pass", "exit 141")
    log = results.artifacts(adds).test_log
    assert (log[:5], log[-5:], len(log) // 1024) == (b"first", b"last\n", 1024)


@pytest.mark.isolated
def test_a_prediction_over_the_limit_fails(tmp_path):
    write_task(tmp_path / "tasks")
    write_lines(tmp_path / "p.jsonl", [{"instance_id": "add", "model_patch": "x" * 33 * MIB}])
    (row,) = fairtrial.grade("p.jsonl", **LOCAL).rows
    assert (row.outcome, "over 32 MiB" in row.reason) == ("fail", True)


def test_a_run_of_too_many_sessions_is_refused():
    with pytest.raises(fairtrial.InputError, match="5,000,001 sessions"):
        fairtrial.run(variants="noop", limit=1, trials=5_000_001)


def test_a_report_on_too_many_variants_is_refused(tmp_path):
    rows = [{"task": "t", "variant": n, "trial": 1, "passed": 1} for n in range(5001)]
    assert len(fairtrial.load(write_lines(tmp_path / "t.jsonl", rows[1:])).variants) == 5000
    with pytest.raises(fairtrial.InputError, match="5,001 variants"):
        fairtrial.load(write_lines(tmp_path / "t.jsonl", rows))


@pytest.mark.isolated
def test_no_name_leads_out_of_the_runs_folder(tmp_path):
    write_task(
        tmp_path / "tasks",
    )
    prediction = {"instance_id": "add", "model_name_or_path": "../../../up", "model_patch": "x"}
    write_lines(tmp_path / "p.jsonl", [prediction])
    fairtrial.grade("p.jsonl", **LOCAL)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "p.jsonl", "tasks"]
    assert len(list(tmp_path.glob("out/sessions/add/*/1/patch.diff"))) == 1


@pytest.mark.parametrize(
    "sandbox",
    [
        pytest.param("docker", marks=pytest.mark.docker),
        pytest.param("local", marks=pytest.mark.isolated),
    ],
)
def test_a_build_without_end_is_stopped_and_named(monkeypatch, sandbox):
    for module in (builder, docker_layers, local_layers):
        monkeypatch.setattr(module, "BUILD_SECONDS", 1)
    script = layers.script
    monkeypatch.setattr(
        layers, "script", lambda name, *at: "sleep 600" if name == "endless" else script(name, *at)
    )
    building = preparing(sandbox, build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"))
    with building as preparer, pytest.raises(TaskError, match="within 1 s"):
        preparer.builder.image(layers.Layer("endless", None))
