import random

import numpy as np
import pytest
import simulation
from made_runs import one_line, write_run

import fairtrial
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.driver.early_stop import EarlyStop, StoppingPlan
from fairtrial.runner.report.export import write_jsonl
from fairtrial.runner.store.rows import Row
from fairtrial.suites.task import CaseGroup

TASKS = [f"t{number:03}" for number in range(120)]
VARIANTS = ["base", "good", "bad", "same"]
PASSED = simulation.outcomes(np.random.default_rng(1), len(TASKS), 3, [0.4, -0.25, 0])


def run(jobs, **options):
    """As a driver would, with sessions finishing in any order."""
    stop = EarlyStop(StoppingPlan(TASKS, VARIANTS, "base", 3), DecisionOptions(**options))
    rng, running, rows = random.Random(jobs), [], []

    def finish():
        task, variant, trial = running.pop(rng.randrange(len(running)))
        passed = PASSED[VARIANTS.index(variant), trial - 1, int(task[1:])]
        outcome = "pass" if passed else "fail"
        rows.append(Row(task=task, variant=variant, trial=trial, outcome=outcome, tokens=trial))
        stop.observe(rows[-1])

    for key in filter(stop.wanted, stop.order()):
        running.append(key)
        if len(running) == jobs:
            finish()
    while running:
        finish()
    return stop, rows


def report_on(path, stopped, rows):
    plan = {"variants": {name: {"definition": {}} for name in VARIANTS}, "trials": 3}
    write_run(path, rows, baseline="base", stopped=stopped, settings={"stop_early": True}, **plan)
    return fairtrial.load(path).report()


def test_decisions_and_figures_do_not_depend_on_jobs(tmp_path):
    (alone, few), (crowded, many) = run(jobs=1), run(jobs=40)
    assert len(few) < len(many)
    assert alone.stopped == crowded.stopped
    first = report_on(tmp_path / "first", alone.stopped, few)
    second = report_on(tmp_path / "second", crowded.stopped, many)
    assert (first.variants, first.comparisons) == (second.variants, second.comparisons)
    assert [(c.verdict, c.stopped.reason) for c in first.comparisons] == [
        ("better", "better"),
        ("worse", "worse"),
        ("inconclusive", "futile"),
    ]
    assert first.comparisons[0].delta.low > 0
    assert f"Stopping saved {1440 - len(few)} sessions" in one_line(first.text())
    assert "Incomplete" not in first.text()

    with (tmp_path / "export.jsonl").open("w") as out:
        write_jsonl(fairtrial.load(tmp_path / "second"), out)
    assert fairtrial.load(tmp_path / "export.jsonl").report().comparisons == first.comparisons


def test_a_resume_reaches_the_same_decisions():
    before, rows = run(jobs=8)
    after = EarlyStop(StoppingPlan(TASKS[::-1], VARIANTS, "base", 3), DecisionOptions())
    for row in rows[::-1]:
        after.observe(row)
    assert after.stopped == before.stopped
    assert not any(map(after.wanted, after.order()))


def test_a_run_cut_off_between_looks_has_no_verdict(tmp_path):
    _, rows = run(jobs=1)
    comparison = report_on(tmp_path, {}, rows[:235]).comparisons[0]
    assert comparison.p_holm < 0.05
    assert comparison.verdict == "inconclusive"


def test_futility_is_off_when_the_run_decides_what_to_remove(tmp_path):
    stop, _ = run(jobs=1, profile_out=tmp_path / "profile.json")
    assert stop.stopped["same"]["reason"] == "inconclusive"


def test_a_wide_margin_ends_in_equivalence():
    assert run(jobs=1, margin=30)[0].stopped["same"]["reason"] == "equivalent"


@pytest.mark.parametrize("variants", [["base"], VARIANTS])
def test_nothing_is_dropped_for_want_of_counted_tasks(variants):
    unscreened = dict.fromkeys(TASKS, CaseGroup(category="c", set="quality-estimate"))
    stop = EarlyStop(StoppingPlan(TASKS, variants, "base", 3, unscreened), DecisionOptions())
    for key in stop.order():
        assert stop.wanted(key)
        stop.observe(Row(**key._asdict(), outcome="pass"))


def test_scores_decide_though_every_session_fails():
    stop, rng = (
        EarlyStop(StoppingPlan(TASKS, ["base", "good"], "base", 3), DecisionOptions()),
        random.Random(0),
    )
    for key in filter(stop.wanted, stop.order()):
        score = rng.random() / 2 + 0.3 * (key.variant == "good")
        stop.observe(Row(**key._asdict(), outcome="fail", score=score))
    assert stop.stopped["good"]["reason"] == "better"
    assert stop.stopped["good"]["saved"] >= 240


def test_a_weighted_suite_is_decided_by_its_weights():
    def case(task):
        category, share = ("main", 0.9) if task < "t030" else ("rare", 0.1)
        return CaseGroup(category=category, set="quality-estimate", share=share, screened=True)

    groups = {task: case(task) for task in TASKS}
    stop = EarlyStop(StoppingPlan(TASKS, ["base", "new"], "base", 3, groups), DecisionOptions())
    for key in filter(stop.wanted, stop.order()):
        passed = (key.task < "t030") == (key.variant == "base")
        stop.observe(Row(**key._asdict(), outcome="pass" if passed else "fail"))
    assert stop.stopped["new"]["reason"] == "worse"


def test_the_one_trial_design_reports_its_estimate_for_the_whole_suite(tmp_path):
    tasks = [f"t{number:03}" for number in range(400)]
    passed = simulation.outcomes(np.random.default_rng(2), 400, 1, [0.3, -0.3, 0])
    plan = StoppingPlan(tasks, VARIANTS, "base", 1, one_trial_design=True)
    stop, rows = EarlyStop(plan, DecisionOptions()), []
    for key in filter(stop.wanted, stop.order()):
        outcome = "pass" if passed[VARIANTS.index(key.variant), 0, int(key.task[1:])] else "fail"
        rows.append(Row(**key._asdict(), outcome=outcome))
        stop.observe(rows[-1])
    run = write_run(tmp_path / "run", rows, stopped=stop.stopped, settings={"stop_early": True})
    report = fairtrial.load(run).report()
    good, bad, same = report.comparisons
    assert (good.verdict, bad.verdict, same.verdict) == ("better", "worse", "inconclusive")
    assert good.delta.low < passed[1].mean() - passed[0].mean() < good.delta.high
    assert good.p_holm < 0.05
    assert good.stopped.sessions <= 132
    assert report.variants[0].tasks == 400
    assert not any("Incomplete" in line or "one side only" in line for line in report.caveats)
    with (tmp_path / "export.jsonl").open("w") as out:
        write_jsonl(fairtrial.load(run), out)
    assert fairtrial.load(tmp_path / "export.jsonl").report().comparisons == report.comparisons
