"""Early stopping, the gate and the Python API, through the real driver and sandboxes."""

import json
import re

import pytest
from projects import write_task

import fairtrial

pytestmark = pytest.mark.isolated


@pytest.fixture
def options(tmp_path):
    for number in range(12):
        write_task(tmp_path / "tasks", f"add-{number}", task=f"Mend add(), case {number}.")
    compared = {"variants": "noop,gold", "trials": 4, "stop_early": True}
    return {"cases": tmp_path / "tasks", "sandbox": "local"} | compared


def test_early_stopping_decides_alike_in_process_on_ray_and_after_a_crash(tmp_path, options, cli):
    alone = fairtrial.run(jobs=1, out=tmp_path / "alone", **options).report()
    (comparison,) = alone.comparisons
    assert (comparison.verdict, comparison.stopped.sessions) == ("better", 9)
    assert alone.totals.saved >= 50

    # As a crash would leave it: some of the rows, and no decision.
    rows, manifest = tmp_path / "alone/rows.jsonl", tmp_path / "alone/run.json"
    rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:13]))
    (tmp_path / "alone/ungraded.jsonl").unlink(missing_ok=True)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"stopped": {}}))
    arguments = "--cases tasks --sandbox local --variants noop,gold --trials 4 --stop-early"
    done = cli("run", *arguments.split(), "--out", "alone", "--jobs", "6", "--ray", "local")
    assert "decided, better" in done.stdout, done.stderr
    assert fairtrial.load(tmp_path / "alone").report().comparisons == alone.comparisons


def test_a_run_exits_as_its_gate_says(tmp_path, options, cli):
    saved = "".join(f"noop,add-{number},1,1\n" for number in range(12))
    (tmp_path / "saved.csv").write_text("variant,task,trial,passed\n" + saved)
    arguments = "--cases tasks --sandbox local --variants noop --trials 1 --limit 6"
    done = cli("run", *arguments.split(), "--gate", "saved.csv")
    assert done.returncode == 1, done.stderr
    assert re.search(r"regression gate\n(.*\n)+  noop +FAIL", done.stdout)
