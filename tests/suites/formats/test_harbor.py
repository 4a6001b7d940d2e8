"""Reading Harbor's task folders."""

import json
import pickle
import subprocess

import pytest
from harbor_tasks import write_task

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.commands.request import Request


def load(source):
    return Request.of(suite=str(source)).problems


def harbor(folder):
    return load(folder)[0].key.verifier_options["task"]


def test_a_folder_of_tasks_gives_each_and_ledgers_those_that_cannot_run(tmp_path):
    write_task(tmp_path / "a", {"task.toml": '[task]\nname = "org/first"'})
    write_task(tmp_path / "b", {"task.toml": '[environment]\nos = "Windows"'})
    write_task(tmp_path / "c", {"tests/test.sh": None})
    (tmp_path / "notes").mkdir()
    found = {each.task.id: each.key.unsupported for each in load(tmp_path)}
    assert found == {
        "first": None,
        "b": "it needs Windows",
        "c": "tests/test.sh: missing, or ignored by .harborignore",
    }


def test_canary_lines_are_taken_off_the_top_only(tmp_path):
    text = "<!-- Canary GUID 1 -->\r\n  # harbor-CANARY\r\n\r\n# Title\r\n# canary stays\r\n"
    [problem] = load(write_task(tmp_path, {"instruction.md": "\ufeff" + text}))
    assert problem.task.statement == "# Title\n# canary stays\n"


def test_old_keys_are_read_and_unknown_ones_ignored(tmp_path):
    toml = 'version = "0.0"\nnovel = 1\n[environment]\nmemory = "1.5G"\nallow_internet = false'
    task = harbor(write_task(tmp_path, {"task.toml": toml}))
    assert task.site.table.memory_mb == 1536
    assert task.steps[0].agent.network == task.steps[0].verifier.network == ()
    assert (task.steps[0].agent.timeout, task.steps[0].verifier.timeout) == (None, 600)


def test_a_step_falls_back_to_the_task_except_for_the_verifiers_time(tmp_path):
    toml = """
        [agent]
        user = 1000
        network_mode = "allowlist"
        allowed_hosts = ["Example.ORG."]
        [verifier]
        timeout_sec = 5
        env = { A = "task", B = "task" }
        [[steps]]
        name = "one"
        verifier.env.B = "step"
        """
    [step] = harbor(
        write_task(tmp_path, {"task.toml": toml, "steps/one/instruction.md": "Go."})
    ).steps
    assert (step.agent.user, step.agent.network) == ("1000", ("example.org",))
    assert (step.verifier.timeout, step.verifier.network) == (600, ("open",))
    assert step.verifier.env == {"A": "task", "B": "step"}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ('[environment]\nmemory = "2GB"', "expected a number with G, M or K"),
        ('[environment]\nmemory = "2G"\nmemory_mb = 1', "disagree"),
        ('[agent]\nallowed_hosts = ["a.org"]', "needs network_mode"),
        ('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.org:80"]', "no port or path"),
        ('[verifier]\nenvironment_mode = "shared"\n[verifier.environment]', "cannot have"),
        ('artifacts = ["/app/../etc"]', "without `..`"),
        ("[agent", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_lone_task_is_named(tmp_path, toml, words):
    with pytest.raises(InputError, match=f"task.toml: .*{words}"):
        load(write_task(tmp_path, {"task.toml": toml}))


def test_a_link_may_not_lead_out_of_the_task(tmp_path):
    (tmp_path / "secret").write_text("mine")
    (write_task(tmp_path / "task") / "tests" / "link").symlink_to(tmp_path / "secret")
    with pytest.raises(InputError, match="inside the task's folder"):
        load(tmp_path / "task")


def test_the_hash_is_of_content_and_ignored_files_are_no_part_of_it(tmp_path):
    ignoring = {"tests/.harborignore": "*.log\n"}
    first, moved, logged, edited = (
        load(write_task(tmp_path / str(number) / "task", ignoring | files))[0].content_hash
        for number, files in enumerate([{}, {}, {"tests/a.log": "x"}, {"environment/a": "x"}])
    )
    assert first == moved == logged != edited


def test_a_task_reaches_a_remote_worker_with_its_files(tmp_path):
    sent = pickle.dumps(harbor(write_task(tmp_path)))
    (tmp_path / "solution" / "solve.sh").unlink()
    assert b"a + b" in pickle.loads(sent).steps[0].solution.read("solve.sh")


def test_a_registry_gives_the_newest_version_of_a_dataset_from_git_and_from_disk(tmp_path):
    write_task(tmp_path / "repo" / "tasks" / "remote")
    write_task(tmp_path / "local")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm 1"
    subprocess.run(commit, shell=True, cwd=tmp_path / "repo", check=True)
    remote = {"name": "remote", "path": "tasks/remote", "git_url": f"file://{tmp_path}/repo"}
    versions = {"1.9": [{"name": "local", "path": "local"}], "1.10": [remote]}
    datasets = [{"name": "set", "version": key, "tasks": tasks} for key, tasks in versions.items()]
    (registry := tmp_path / "registry.json").write_text(json.dumps(datasets))
    assert [each.task.id for each in load(f"{registry}#set")] == ["remote"]
    assert [each.task.id for each in load(f"{registry}#set@1.9")] == ["local"]
    with pytest.raises(InputError, match="did you mean 'set'"):
        load(f"{registry}#sett")


def test_the_audit_finds_a_copy_of_the_tests_in_the_environment(tmp_path):
    write_task(tmp_path / "clean", {"instruction.md": "Another."})
    write_task(tmp_path / "leaky", {"tests/test_it.py": "a = 1", "environment/checks.py": "a = 1"})
    [finding] = fairtrial.audit(suite=str(tmp_path))
    assert finding.task == "leaky"
    assert "a copy of test_it.py, as checks.py" in finding.problem
