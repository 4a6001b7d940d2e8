"""Which of an agent's changes reach a fresh sandbox, and which count as touching the grader."""

import pytest

from fairtrial.runner.verifiers.harbor.files import ChangedFile, CleanState, MachineState
from fairtrial.runner.verifiers.harbor.seal import Sorter
from fairtrial.runner.verifiers.harbor.testing import Evidence

IN_THE_IMAGE = {"/usr/bin/curl", "/usr/lib/python3.11/os.py", "/root/.local/bin/uvx", "/etc/motd"}
OFF_THE_PATH = (
    "/opt/py/bin/python3",
    "/srv/py/lib/python3.13/os.py",
    "/app/node_modules/jest/a.js",
)
IN_THE_IMAGE.update(OFF_THE_PATH)


def sort(path, seal, workdir="/app", expected=(), **facts):
    change = ChangedFile(path=path, **{"kind": "-", "executable": "/bin/" in path} | facts)
    state = MachineState(changes=[change], folders={}, processes=[], ports=[])
    search_path = ["/opt/conda/bin", "/usr/local/bin", "/usr/bin"]
    clean = CleanState(existing=IN_THE_IMAGE, gone=[], commands={"curl"}, search_path=search_path)
    return Sorter(state, clean, workdir, {"uvx", "curl"}, expected).sort(seal)


@pytest.mark.parametrize(
    "path",
    [
        *("/tests/conftest.py", "/conftest.py", "/pytest.ini", "/app/json.py", "/app/pytest.py"),
        *("/root/.local/bin/uvx", "/usr/local/bin/uvx", "/usr/local/bin/curl", "/usr/bin/curl"),
        *("/usr/lib/python3/dist-packages/sitecustomize.py", "/opt/conda/lib/python313.zip"),
        *("/usr/lib/python3.11/os.py", "/usr/lib/python3.11/site-packages/a.pth"),
        *("/etc/apt/apt.conf.d/99", "/root/.local/bin/env", "/logs/verifier/reward.json"),
        *OFF_THE_PATH,
    ],
)
def test_no_seal_carries_a_change_to_the_grader(path):
    for seal in ("work", "system"):
        found = sort(path, seal)
        assert (found.carried, list(found.touched), found.is_whole) == ([], [path], False)


def test_a_plugin_that_pytest_would_load_is_a_hook():
    assert sort("/app/mine.dist-info/entry_points.txt", "work", plugin=True).touched


def test_a_python_that_the_agent_brought_is_no_tool_of_the_graders():
    assert not sort("/usr/local/lib/python3.14/os.py", "system").touched


def test_a_link_to_the_tests_is_not_carried():
    assert sort("/app/out", "work", kind="l", target="/tests/expected").touched


@pytest.mark.parametrize(
    ("path", "workdir"),
    [
        ("/app/a.py", "/app"),
        ("/root/out", "/root"),
        ("/usr/src/app/a.py", "/usr/src/app"),
        ("/app/model.pth", "/"),
    ],
)
def test_work_is_carried_whole(path, workdir):
    found = sort(path, "work", workdir)
    assert (found.carried, found.touched, found.is_whole) == ([path], {}, True)


@pytest.mark.parametrize("path", ["/etc/motd", "/usr/local/bin/mine", "/opt/conda/lib/a.so"])
def test_what_is_added_to_the_system_needs_the_system_seal(path):
    assert (sort(path, "work").carried, sort(path, "work").touched) == ([], {})
    assert sort(path, "system").carried == [path]


def test_a_tool_that_a_package_replaced_is_neither_carried_nor_held_against_the_agent():
    found = sort("/usr/bin/curl", "system", packaged=True)
    assert (found.carried, found.touched) == ([], {})


def test_what_the_reference_changes_is_work():
    assert sort("/app/conftest.py", "work", expected={"/app/conftest.py"}).carried


START = "===== test session starts =====\n"


@pytest.mark.parametrize(
    ("output", "is_complete"),
    [
        (START + "\x1b[32m=== \x1b[1m3 passed\x1b[0m, 1 warning in 61.20s (0:01:01) ===\n", True),
        (START + "test_a.py ", False),
        (START + "=== 3 passed in 0.1s ===\n" + START, False),
        (START + "=== no tests ran in 0.1s ===\n!!! _pytest.outcomes.Exit: bye !!!\n", False),
        (START + "=== 1 passed, 2 skipped in 0.1s ===\n", False),
        ("", False),
    ],
)
def test_a_pass_needs_the_runner_to_have_ended_as_it_did_for_the_reference(output, is_complete):
    reference = Evidence.of(START + "=== 3 passed in 0.1s ===\n")
    assert (Evidence.of(output).shortfall(reference, claims_a_pass=True) is None) == is_complete
