import socket
from contextlib import closing

import pytest
from asking import open_backend, preparing
from projects import FILES, base_image, row

from fairtrial.errors import TaskError
from fairtrial.images.recipes import Recipe
from fairtrial.runner.sandbox.protocol import SandboxSpec
from fairtrial.runner.workspace.seal import verify_seal
from fairtrial.suites.task import AnswerKey, Problem, Task

TEST_PATCH = row("")["test_patch"]


# A plain folder is not sealed: it can see the engine's socket.
@pytest.mark.isolated
@pytest.mark.parametrize(
    ("breach", "words"),
    [
        ("git commit -q --allow-empty -m fix", "HEAD is not the base"),
        ("git commit -q --allow-empty -m fix; git reset -q HEAD~", "1 git objects"),
        ("git remote add origin /nowhere", "has a remote"),
        ("git apply -", "hidden tests are in the workspace"),
        ("echo export A=long-enough-secret >$FAIRTRIAL_PRIVATE/env.sh", "MY_TOKEN"),
    ],
)
def test_each_breach_of_the_seal_is_found(sandbox_with, monkeypatch, breach, words):
    monkeypatch.setenv("MY_TOKEN", "long-enough-secret")
    sandbox = sandbox_with(FILES)
    base = sandbox.exec("git rev-parse HEAD").text.strip()
    task = Task(id="t", statement="s", repo="a/b", base_commit=base)
    problem = Problem(task=task, key=AnswerKey(test_patch=TEST_PATCH))
    verify_seal(sandbox, problem, check_routes=False)
    assert sandbox.exec(breach, stdin=TEST_PATCH.encode()).status == 0
    with pytest.raises(TaskError, match=words):
        verify_seal(sandbox, problem, check_routes=False)


@pytest.mark.docker
def test_a_network_is_found():
    backend = open_backend("docker", "seal-test")
    problem = Problem(task=Task(id="t", statement="s"), key=AnswerKey())
    try:
        spec = SandboxSpec(base_image(), "/root", 2**28, 1, 60, network=True)
        with closing(backend.open(spec)) as sandbox, pytest.raises(TaskError, match="a network"):
            verify_seal(sandbox, problem, check_routes=True)
    finally:
        backend.reap()


def problem_with(**fields):
    task = Task(id="t", statement="s", files=FILES, **fields)
    return Problem(task=task, key=AnswerKey(check="false"))


@pytest.mark.isolated
def test_the_screen_refuses_a_task_whose_sandbox_holds_a_later_commit():
    later = "git commit -q --allow-empty -m fix; git reset -q HEAD~"
    with (
        preparing("local") as preparer,
        pytest.raises(TaskError, match="not sealed: 1 git objects"),
        preparer.prepare(problem_with(base_commit="HEAD", seed=later)),
    ):
        pass


@pytest.mark.isolated
def test_a_network_for_the_tests_is_none_for_the_agent():
    recipe = Recipe(grading_network=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as index,
        preparing("local") as preparer,
        preparer.build(problem_with(), recipe) as task,
    ):
        for grading in (True, False):
            with task.sandboxes.open(grading=grading) as sandbox:
                reached = not sandbox.exec(f": >/dev/tcp/127.0.0.1/{index.getsockname()[1]}").status
            assert reached == grading
