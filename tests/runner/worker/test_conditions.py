"""A verdict holds under the conditions that gave it: they are recorded, and never mixed."""

import dataclasses
import errno
import json
import threading
from contextlib import closing

import pytest
from asking import load_cases, open_backend, preparing
from made_runs import rows_of, write_run
from projects import FILES, FIX, FIXED, diff, write_agents, write_task

import fairtrial
from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.images import engine
from fairtrial.runner.commands.request import Request
from fairtrial.runner.commands.selftest import selftest
from fairtrial.runner.sandbox import disk_watch
from fairtrial.runner.store.folder import TASKS, RunFolder
from fairtrial.runner.store.writer import RunWriter
from fairtrial.runner.verifiers.hidden_tests.verifier import HiddenTests
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.worker.jobs import PrepareJob
from fairtrial.runner.worker.worker import Worker
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

IS_FIXED = "grep -q 'a + b' calc.py"
SAY = """say() {
  name=$1; shift
  echo "<testcase name='$name'>$("$@" || echo '<failure/>')</testcase>"
}"""


@pytest.fixture
def run(tmp_path):
    def run(config=None, out="run", **options):
        usual = {"cases": tmp_path / "tasks", "variants": "gold", "trials": 1, "sandbox": "local"}
        fairtrial.run(config, out=tmp_path / out, **usual | options)
        return RunFolder(tmp_path / out)

    return run


@pytest.fixture
def preparer():
    """Only a plain folder lets one sandbox leave a count for the next."""
    with preparing("folder", test_cmd="sh check.sh {report}") as preparer:
        yield preparer


def listed_task(script, **lists):
    """A task whose hidden script writes a JUnit report, by calling `say NAME COMMAND...`."""
    check = f'{SAY}\n{{ echo "<testsuite>"; {script}; echo "</testsuite>"; }} >"$1"\n'
    key = AnswerKey(
        reference=Reference(patch=diff(FILES, {"calc.py": FIXED})),
        test_patch=diff(FILES, {"check.sh": check}),
        **lists,
    )
    return Problem(task=Task(id="t", statement="Fix it.", files=FILES), key=key)


@pytest.mark.isolated
def test_the_screen_the_agent_and_the_tests_share_the_recorded_limits(run, tmp_path):
    has_a_gigabyte = "[ $(ulimit -d) = 1048576 ]"
    write_task(tmp_path / "tasks", check=f"{has_a_gigabyte} && {IS_FIXED}")
    variants = write_agents(tmp_path, {"a": f"{has_a_gigabyte} && {FIX}"})
    done = run(tmp_path / "fairtrial.toml", variants=variants, memory="1g", cpus=1)
    assert [each.outcome for each in done.rows] == ["pass"]
    assert (done.manifest.limits["memory"], done.manifest.limits["cpus"]) == (2**30, 1)
    assert done.manifest.sandbox == {"backend": "local", "security": "bubblewrap"}
    (row,) = run(out="larger", memory="2g", cpus=1).rows
    assert (row.outcome, row.stage) == ("excluded", "reference")


@pytest.mark.docker
def test_the_engines_version_and_security_options_are_there_to_record():
    info, backend = engine.connect().info(), open_backend("docker", "described")
    facts = backend.describe()
    backend.reap()
    assert facts["version"] == info["ServerVersion"]
    assert facts["security"].split() == (info["SecurityOptions"] or [])


@pytest.mark.isolated
def test_a_resume_names_another_image(run, tmp_path, caplog):
    def rewrite(name, **fields):
        path = tmp_path / "run" / name
        path.write_text(json.dumps(json.loads(path.read_text()) | fields) + "\n")

    write_task(tmp_path / "tasks")
    assert run().tasks["add"].image_id
    rewrite(TASKS, image_id="earlier")
    run(trials=2)
    assert "add now runs on another image" in caplog.text
    assert "the image of add was rebuilt" in fairtrial.load(tmp_path / "run").report().caveats[0]


def test_a_gate_says_when_the_saved_run_had_another_grader(cli, tmp_path):
    write_run(tmp_path / "old", rows_of("a", "p p f"), grader="g1")
    write_run(tmp_path / "new", rows_of("a", "p p f"), grader="g2")
    assert "graders (g1 and g2)" in cli("report", "new", "--gate", "old", "--json").stdout


def test_a_screen_is_reused_only_for_the_same_task_image_and_grader(
    preparer, tmp_path, monkeypatch
):
    (problem,) = load_cases(write_task(tmp_path, check=f"echo >>{tmp_path}/count; {IS_FIXED}"))

    def screens_so_far(problem, sandboxes):
        HiddenTests(problem, sandboxes, task.verifier.cache).screen()
        return (tmp_path / "count").read_text().count("\n") // 2

    with preparer.build(problem) as task:
        sandboxes = task.sandboxes
        assert [screens_so_far(problem, sandboxes) for _ in range(2)] == [1, 1]
        rebuilt = dataclasses.replace(sandboxes.environment, image_id="rebuilt")
        assert screens_so_far(problem, dataclasses.replace(sandboxes, environment=rebuilt)) == 2
        other = problem.key.model_copy(update={"hidden_files": {"more": ""}})
        assert screens_so_far(Problem(task=problem.task, key=other), sandboxes) == 3
        monkeypatch.setattr(HiddenTests, "version", lambda _: "next")
        assert screens_so_far(problem, sandboxes) == 4


def test_a_test_that_comes_and_goes_without_the_fix_is_named(tmp_path):
    coin = f"coin() {{ {IS_FIXED} || mkdir {tmp_path}/once; }}"
    script = f"{coin}; say adds {IS_FIXED}; say shaky coin"
    problem = listed_task(script, fail_to_pass=["adds"], pass_to_pass=["shaky"])
    with (
        preparing("folder", repeat=2, test_cmd="sh check.sh {report}") as preparer,
        pytest.raises(TaskError, match="flaky: shaky comes and goes"),
        preparer.prepare(problem),
    ):
        pass


def test_work_that_failed_gets_no_second_chance(preparer, tmp_path):
    problem = listed_task(
        f"[ ! -f work.sh ] || sh work.sh; say adds {IS_FIXED}", fail_to_pass=["adds"]
    )
    lucky = diff(FILES, {"work.sh": f"mkdir {tmp_path}/once || echo 'a + b' >calc.py\n"})
    with preparer.prepare(problem) as task:
        verdict = task.verifier.grade(Submission(lucky.encode()))
    assert verdict.failed_tests == ("adds",)


@pytest.mark.isolated
def test_ids_that_were_set_aside_or_matched_loosely_are_on_record(run, monkeypatch):
    script = f"say adds {IS_FIXED}; say keeps true"
    problem = listed_task(script, fail_to_pass=["adds "], pass_to_pass=["keeps", "[100%]"])
    monkeypatch.setattr(Request, "suite", [problem])
    folder = run(cases=None, test_cmd="sh check.sh {report}")
    record = folder.tasks["t"]
    assert (record.set_aside, record.loose_matches) == (("[100%]",), ("adds ",))
    assert fairtrial.load(folder.path).report().caveats == [
        "Test ids set aside, since the reference never ran them: '[100%]' in t.",
        "Test ids matched only loosely: 'adds ' in t.",
    ]
    (health,) = selftest(sandbox="local", test_cmd="sh check.sh {report}")
    assert (health.set_aside, health.loose_matches) == (("[100%]",), ("adds ",))


@pytest.mark.isolated
def test_later_tasks_are_prepared_while_a_session_runs(run, tmp_path, monkeypatch):
    handle, last_is_begun, in_time = Worker.handle, threading.Event(), []

    def watched(worker, job):
        if not isinstance(job, PrepareJob):
            in_time.append(last_is_begun.wait(30))
        elif job.problem.task.id == "c":
            last_is_begun.set()
        return handle(worker, job)

    monkeypatch.setattr(Worker, "handle", watched)
    monkeypatch.setattr("fairtrial.runner.executors.capacity.prepare_slots", lambda *_: 1)
    for name in "abc":
        write_task(tmp_path / "tasks", name)
    run(jobs=1)
    assert in_time == [True] * 3


@pytest.mark.isolated
def test_an_agent_that_is_stopped_for_filling_the_disk_keeps_its_fix(run, tmp_path, monkeypatch):
    monkeypatch.setattr(disk_watch, "MAX_WRITTEN", 8 * 2**20)
    write_task(tmp_path / "tasks")
    fill = "for n in $(seq 300); do head -c 4M /dev/zero >~/$n; sleep 0.1; done"
    variants = write_agents(tmp_path, {"a": f"{FIX}; {fill}"})
    (row,) = run(tmp_path / "fairtrial.toml", variants=variants).rows
    assert (row.stop, row.outcome) == ("wrecked", "pass")


def test_a_write_that_finds_the_disk_full_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with closing(RunWriter(tmp_path)) as writer:
        path = tmp_path / writer.save_log("t", b"earlier")
        monkeypatch.setattr("os.fsync", full)
        with pytest.raises(InfrastructureError, match=r"No space left.*resumes"):
            writer.save_log("t", b"later")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"earlier"]
