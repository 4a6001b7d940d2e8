"""The main job from the command line: resuming, refusing, retrying and regrading."""

import json
import os
import random
from types import SimpleNamespace

import pytest
from asking import load_cases, preparing
from projects import (
    BUGGY,
    FIX,
    make_repository,
    offline_options,
    row,
    write_agents,
    write_lines,
    write_task,
)

import fairtrial
from fairtrial.errors import TaskError
from fairtrial.images import engine
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.schedule import Schedule
from fairtrial.runner.store.rows import SessionKey

LOCAL = ("run", "--cases", "tasks", "--sandbox", "local", "--out", "run")


def history(folder):
    return [json.loads(line) for line in (folder / "run/rows.jsonl").read_text().splitlines()]


@pytest.mark.docker
def test_the_main_job_on_ray_and_docker(cli, tmp_path):
    base = make_repository(tmp_path)
    rows = [row(base, f"task-{number}") for number in range(6)]
    rows.append(row(base, "broken", FAIL_TO_PASS=["tests/test_calc.py::test_absent"]))
    done = cli(
        *("run", "--suite", write_lines(tmp_path / "suite.jsonl", rows), "--out", "run"),
        *("--variants", "noop,gold", "--trials", 2, "--ray", "local", *offline_options(tmp_path)),
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(cli("report", "run", "--json").stdout)
    assert [each["pass_rate"]["value"] for each in report["variants"]] == [0, 1]
    (comparison,) = report["comparisons"]
    assert (comparison["wins"], comparison["p"], comparison["verdict"]) == (6, 2 / 64, "better")
    assert [(each["task"], each["stage"]) for each in report["excluded"]] == [
        ("broken", "reference")
    ]


@pytest.mark.isolated
def test_a_run_is_extended_but_never_mixed(cli, tmp_path):
    write_task(tmp_path / "tasks")
    write_agents(tmp_path, {"a": FIX})
    assert cli(*LOCAL, "--variants", "agent:a", "--trials", 1).returncode == 0
    extend = (*LOCAL, "--variants", "agent:a,noop", "--trials", 2, "--jobs", 1)
    assert cli(*extend).returncode == cli(*extend).returncode == 0
    assert len(history(tmp_path)) == len(fairtrial.load(tmp_path / "run")) == 4

    write_agents(tmp_path, {"a": "true"})
    write_task(tmp_path / "tasks", task="Another statement.")
    refused = cli(*extend, "--timeout", "5m")
    assert refused.returncode == 2
    for named in ("these tasks differ: add", "variant agent:a changed", "--timeout changed"):
        assert named in refused.stderr
    assert len(history(tmp_path)) == 4


@pytest.mark.isolated
def test_a_regrade_takes_a_mended_check_without_running_the_agent(cli, tmp_path):
    write_task(tmp_path / "tasks")
    arguments = (
        *LOCAL,
        "--variants",
        write_agents(tmp_path, {"a": "echo $RANDOM$$ 'b + a' >>calc.py"}),
    )
    assert cli(*arguments, "--trials", 1).returncode == 0
    before = fairtrial.load(tmp_path / "run")
    (failed,) = before.rows
    artifacts = before.artifacts(failed)

    write_task(tmp_path / "tasks", check="gerp -q typo calc.py")
    assert cli(*arguments, "--trials", 1, "--regrade").returncode == 0
    assert [each.outcome for each in fairtrial.load(tmp_path / "run").rows] == ["excluded"]
    write_task(tmp_path / "tasks", check="grep -q '[ab] + [ab]' calc.py")
    assert cli(*arguments, "--trials", 1, "--regrade").returncode == 0
    after = fairtrial.load(tmp_path / "run")
    (passed,) = after.rows
    assert (failed.outcome, passed.outcome, passed.seconds) == ("fail", "pass", failed.seconds)
    assert after.artifacts(passed).trace == artifacts.trace


@pytest.mark.docker
def test_retrying_the_ledger_runs_nothing_else(cli, tmp_path):
    base = make_repository(tmp_path)
    late = make_repository(tmp_path / "elsewhere", "late", {"calc.py": BUGGY, "x": tmp_path.name})
    rows = [row(base), row(late, "late", repo="acme/late", test_patch="", PASS_TO_PASS=[])]
    rows[1]["test_patch"] = "--- /dev/null\n+++ b/tests/test_calc.py\n@@ -0,0 +1,2 @@\n"
    rows[1]["test_patch"] += "+from calc import add\n+def test_add(): assert add(1, 1) == 2\n"
    # A command of its own, so that no earlier test has left this instance's image behind.
    options = [*offline_options(tmp_path), "--install", f"true {tmp_path}"]
    arguments = ["run", "--suite", write_lines(tmp_path / "s.jsonl", rows), *options]
    arguments += ["--variants", "gold", "--trials", 1, "--out", "run"]
    assert cli(*arguments).returncode == 0
    (tmp_path / "elsewhere/late").rename(tmp_path / "late")
    assert cli(*arguments, "--retry-excluded").returncode == 0
    assert sorted((each["task"], each["outcome"]) for each in history(tmp_path)) == [
        ("acme__calc-1", "pass"),
        ("late", "excluded"),
        ("late", "pass"),
    ]
    for record in fairtrial.load(tmp_path / "run").runs[0][0].tasks.values():
        engine.connect().remove_image(record.image_id)


@pytest.mark.isolated
def test_selftest_says_ok_bad_or_unverified(cli, tmp_path):
    write_task(tmp_path / "tasks", "good")
    write_task(tmp_path / "tasks", "lax", check="true")
    write_task(tmp_path / "tasks", "unsolved", solution=None)
    write_task(tmp_path / "tasks", "vague", solution=None, check="true")
    write_task(tmp_path / "tasks", "wrong", solution={"calc.py": "pass\n"})
    done = cli("selftest", "--cases", "tasks", "--sandbox", "local")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "ok good",
        "bad lax: doing nothing passes",
        "unverified unsolved",
        "bad vague: doing nothing passes",
        "bad wrong: the reference solution fails: exit 1:",
    ]


def test_repeating_the_screen_finds_a_flaky_test(tmp_path):
    # Only a plain folder lets one sandbox leave a count for the next.
    count = f"echo >>{tmp_path}/count; [ $(($(wc -l <{tmp_path}/count) % 2)) = 1 ]"
    (problem,) = load_cases(
        write_task(tmp_path / "t", check=f"grep -q 'a + b' calc.py && {{ {count}; }}")
    )
    with (
        preparing("folder", repeat=3, fresh=True) as preparer,
        pytest.raises(TaskError, match=r"flaky.*run 2"),
        preparer.prepare(problem),
    ):
        pass


def test_with_no_sandbox_only_the_simulation_runs(cli, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    bare = {
        "DOCKER_HOST": f"unix://{tmp_path}/none",
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
    }
    simulated = cli("run", "--model", "sim", "--limit", 1, "--trials", 1, env=bare)
    assert simulated.returncode == 0, simulated.stderr
    assert "plain temporary folders" in simulated.stderr
    refused = cli("run", "--variants", write_agents(tmp_path, {"a": "true"}), env=bare)
    assert refused.returncode == 2
    assert "install bubblewrap" in refused.stderr


def test_options_come_from_the_file_unless_given(tmp_path):
    text = (
        '\ufeffTrials = 5\r\nmax-steps = 9\r\ntimeout = "2m"\r\nmemory = "1 GB"\r\ncases = "t"\r\n'
    )
    (tmp_path / "f.toml").write_bytes(text.encode())
    given = Request.of(tmp_path / "f.toml", trials="2", variants=["a, b", "c"])
    settings = SimpleNamespace(**given.options.values)
    assert (settings.trials, settings.max_steps, settings.timeout) == (2, 9, 120)
    assert (settings.memory, settings.cases) == (2**30, tmp_path / "t")
    assert settings.variants == ("a", "b", "c")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trails": 2}, "--trails: unknown option .*'trials'"),
        ({"trials": "0"}, "--trials: .*greater than or equal to 1"),
        ({"timeout": "soon"}, "--timeout: expected something like 90s"),
        ({"max_cost": "nan"}, "--max-cost: Input should be"),
        ({"sandbox": "vm"}, "--sandbox: .*'docker'"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(fairtrial.InputError, match=words):
        Request.of(**options).choose_backend()


@pytest.mark.parametrize("seed", range(20))
def test_the_schedule_hands_out_every_session_once(seed):
    generator = random.Random(seed)
    order = [
        SessionKey(task, name, trial) for task in "abcdef" for name in "xy" for trial in (1, 2)
    ]
    generator.shuffle(order)
    schedule, preparing, accounted = Schedule(order, lambda _: True), [], []
    for _ in range(1000):
        preparing += filter(None, [schedule.task_to_prepare(ahead=2)])
        if preparing and (chance := generator.random()) < 0.5:
            task = preparing.pop(generator.randrange(len(preparing)))
            if chance < 0.1:
                accounted += schedule.drop(task)
            else:
                (schedule.prepare_again if chance < 0.2 else schedule.mark_ready)(task)
        if key := schedule.next_session(lead=generator.choice([None, 3])):
            (schedule.session_again if generator.random() < 0.2 else accounted.append)(key)
    assert (sorted(accounted), schedule.left) == (sorted(order), 0)
