import random

import numpy as np
import pytest
import simulation
from made_runs import one_line, write_run

import fairtrial
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.driver.early_stop import EarlyStop
from fairtrial.runner.report.export import write_jsonl
from fairtrial.runner.store.rows import Row

TASKS = [f"t{number:03}" for number in range(120)]
VARIANTS = ["base", "good", "bad", "same"]
PASSED = simulation.outcomes(np.random.default_rng(1), len(TASKS), 3, [0.4, -0.25, 0])


def run(jobs, **options):
    """As a driver would, with sessions finishing in any order."""
    stop = EarlyStop(TASKS, VARIANTS, "base", 3, DecisionOptions(**options))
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
    after = EarlyStop(TASKS[::-1], VARIANTS, "base", 3, DecisionOptions())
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
    stop = EarlyStop(TASKS, variants, "base", 3, DecisionOptions(), uncounted=set(TASKS))
    for key in stop.order():
        assert stop.wanted(key)
        stop.observe(Row(**key._asdict(), outcome="pass"))


def test_scores_decide_though_every_session_fails():
    stop, rng = EarlyStop(TASKS, ["base", "good"], "base", 3, DecisionOptions()), random.Random(0)
    for key in filter(stop.wanted, stop.order()):
        score = rng.random() / 2 + 0.3 * (key.variant == "good")
        stop.observe(Row(**key._asdict(), outcome="fail", score=score))
    assert stop.stopped["good"]["reason"] == "better"
    assert stop.stopped["good"]["saved"] >= 240
