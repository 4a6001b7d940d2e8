"""Samples, extensions, stored baselines and factorial runs, through the real driver."""

import json
import shutil

import pytest
from made_runs import one_line
from mock_model import MockModel, Say
from projects import write_task

import fairtrial
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.task_order import shuffled

pytestmark = pytest.mark.isolated


@pytest.fixture
def options(tmp_path):
    for number in range(10):
        write_task(tmp_path / "tasks", f"add-{number}", task=f"Mend add(), case {number}.\nMore.")
    return {"cases": tmp_path / "tasks", "sandbox": "local", "variants": "noop,gold", "trials": 1}


def test_a_sample_grows_and_the_extension_is_on_record(tmp_path, options):
    out = tmp_path / "run"
    first = fairtrial.run(sample=6, jobs=1, out=out, **options)
    tasks = list(dict.fromkeys(row.task for row in first.rows))
    assert tasks == shuffled(tasks, 0) != sorted(tasks)
    assert first.labels[tasks[0]].first_line == f"Mend add(), case {tasks[0][-1]}."
    assert first.report().comparisons[0].verdict == "better"

    grown = fairtrial.run(sample=7, out=out)
    assert len(grown) == 14
    (comparison,) = fairtrial.run(out=out).report().comparisons
    assert (comparison.looks, comparison.verdict) == (2, "inconclusive")


def test_a_limit_gets_a_caveat(tmp_path, options):
    report = fairtrial.run(limit=1, out=tmp_path / "run", **options).report()
    assert "--limit took the first 1 task" in report.caveats[0]


def test_a_stored_baseline_is_copied_checked_and_not_paid_for_again(tmp_path, options):
    old, new = tmp_path / "old", tmp_path / "new"
    options |= {"model": "sim", "variants": "baseline"}
    fairtrial.run(out=old, **options)
    options |= {"variants": "baseline,noop", "baseline_from": old}
    with pytest.raises(
        fairtrial.InputError, match=r"differs from this run in max_steps \(.* and 9"
    ):
        fairtrial.run(out=new, max_steps=9, **options)
    results = fairtrial.run(out=new, **options)
    copied = [row for row in results.rows if row.copied_from]
    assert (len(copied), len(results)) == (8, 20)
    assert results.artifacts(copied[0]).trace
    report = results.report()
    assert report.totals.tokens == sum(
        row.tokens or 0 for row in results.rows if not row.copied_from
    )
    assert "On 2 tasks run again it moved +0.0 points" in one_line(report.text())
    shutil.rmtree(old)
    assert fairtrial.run(out=new).rows == results.rows


def test_a_baseline_that_has_drifted_gives_no_verdict(tmp_path, options):
    for number in range(10, 30):
        write_task(tmp_path / "tasks", f"add-{number}")
    lines = "".join(f"gold,add-{number},1,0\n" for number in range(30))
    (tmp_path / "old.csv").write_text("variant,task,trial,passed\n" + lines)
    options |= {"variants": "gold,noop", "baseline_from": tmp_path / "old.csv"}
    (comparison,) = fairtrial.run(out=tmp_path / "run", **options).report().comparisons
    assert (comparison.p < 0.05, comparison.verdict) == (True, "inconclusive")
    assert "did not score the same" in comparison.note


def test_a_factorial_run_finds_the_factor_that_matters_and_confirms_it(
    tmp_path, options, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".fairtrial/prompts").mkdir(parents=True)
    (tmp_path / ".fairtrial/prompts/fix.md").write_text("Use sed.")
    fix = [("shell", {"command": "sed -i 's/a - b/a + b/' calc.py"})]

    def agent(request):
        told = "Use sed." in json.dumps(request.body)
        return Say(calls=fix) if told and not request.replies_so_far else Say("Done.")

    factor = "prompt:fix"
    options |= {"variants": "baseline", "factors": f"{factor},loop", "out": tmp_path / "run"}
    with MockModel(agent) as server:
        results = fairtrial.run(model="openai/m", base_url=server.url, yes=True, **options)
        calls = server.served
        assert fairtrial.run(out=tmp_path / "run").rows == results.rows
        assert server.served == calls
    found = results.report().factorial
    assert [(e.delta.value, e.verdict) for e in found.effects] == [
        (1, "better"),
        (0, "inconclusive"),
    ]
    assert (found.profile, found.confirmation) == (f"baseline+{factor}", "better")
    assert len(results) == 10 * (4 + 2)


def test_with_every_guard_on_the_design_is_the_full_agent():
    request = Request.of(model="sim", factors="guards")
    assert len(request.lineup.variants) == 12
    full = request.resolve(["full"]).variants["full"]
    assert request.lineup.variants["design-01"].definition == full.definition


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"factors": "loop", "variants": "full"}, "loop changes nothing in full"),
        ({"factors": "loop", "variants": "full,baseline"}, "changes one variant"),
        ({"factors": "model:a,model:b"}, "cannot be on together"),
        ({"factors": "guards,review"}, "takes no other factor"),
        ({"factors": "loop", "stop_early": True}, "takes neither"),
        ({"limit": 2, "sample": 2}, "choose one"),
    ],
)
def test_a_design_that_cannot_work_is_refused(tmp_path, given, message):
    with pytest.raises(fairtrial.InputError, match=message):
        fairtrial.run(model="sim", sandbox="local", out=tmp_path / "run", **given)


def test_the_plan_names_the_cheapest_design(tmp_path):
    for number in range(500):
        write_task(tmp_path / "tasks", f"add-{number}")
    ablation = one_line(fairtrial.plan(cases=tmp_path / "tasks", variants="ablate", detect=8))
    assert "--factors guards" in ablation
    assert "Cheapest: a factorial run." in ablation
    assert "Cheapest: stopping early." in fairtrial.plan(cases=tmp_path / "tasks", detect=10)
