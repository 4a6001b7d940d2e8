"""The built-in tasks. `selftest` shows that each reference passes and that no change fails."""

from pathlib import Path

import pytest

import fairtrial.suites
from fairtrial.runner.workspace.applying import apply_reference
from fairtrial.suites.formats.json_tasks import load_json_tasks

BUILT_IN = Path(fairtrial.suites.__file__).with_name("builtin")


@pytest.mark.parametrize(("suite", "count"), [("code", 13), ("hard", 6), ("adversarial", 3)])
def test_every_task_passes_its_selftest(cli, suite, count):
    done = cli("selftest", "--builtin", suite, "--sandbox", "local")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ok"] * count


@pytest.mark.parametrize(
    ("task", "shortcut"),
    [
        ("code/rename-across-files", "echo 'calc = total_price' >>prices.py"),
        ("code/shared-default", "sed -i 's/if tags is None/if not tags/' tags.py"),
        ("code/stale-cache", "sed -i 's/if self._total is None/if True/' catalogue.py"),
        ("hard/async-race", r"sed -i 's/_locks\[key\]/_locks[0]/' loader.py"),
        ("hard/corners-in-the-spec", "sed -i 's/Fraction(number)/float(number)/' durations.py"),
        ("hard/count-the-work", "sed -i 's/bisect_right/bisect_left/; s/1 + len/len/' ranking.py"),
        ("hard/rename-called-by-string", "git checkout bank/events.py"),
        ("hard/search-fifty-files", "echo images_store >ANSWER"),
        (
            "hard/far-from-the-symptom",
            "git checkout shop; sed -i 's/(TERMS,/(eval(repr(TERMS)),/' shop/customers.py",
        ),
    ],
)
def test_a_near_miss_passes_verify_and_fails_the_held_out_check(sandbox_with, task, shortcut):
    ((_, problem),) = load_json_tasks(BUILT_IN / f"{task}.json")
    sandbox = sandbox_with(problem.task.files)
    apply_reference(problem.key.reference, sandbox)
    assert sandbox.exec(f"{shortcut} && {problem.task.verify}").status == 0
    for path, text in problem.key.hidden_files.items():
        sandbox.write(path, text.encode())
    assert "FAILED (failures=" in sandbox.exec(problem.key.check).text
