import pytest
from made_runs import changed, rows_of, write_run

import fairtrial
from fairtrial.suites.task import CaseGroup

ACCURACY = {"true_positive": 0.8, "positives": 50, "true_negative": 0.9, "negatives": 50}


def run_of(path, rows, **standing):
    judges = {"liar": standing} if standing else {}
    group = CaseGroup(category="c", set="quality-estimate", share=1, screened=True, judges=judges)
    return write_run(path, rows, groups={row.task: group for row in rows})


def test_a_judged_rate_is_corrected_and_survives_an_export(tmp_path):
    rows = rows_of("a", "p " * 80 + "f " * 20, judges={"liar": False})
    said_yes = {"outcome": "fail", "reason": "judge liar answered yes", "judges": {"liar": True}}
    rows = changed(rows, lambda row: row.task < "t022", **said_yes)
    run = run_of(tmp_path / "run", rows, accuracy=ACCURACY)
    with (tmp_path / "rows.csv").open("w") as file:
        fairtrial.export(run, to=file, format="csv")
    for source in (run, tmp_path / "rows.csv"):
        passes, failures = (report := fairtrial.report(source)).judged
        # Of 80 that passed the checks, 20 liars give 16 yeses, and the other 60 give 6.
        assert (passes.as_judged, passes.corrected.value) == pytest.approx((0.58, 0.60))
        assert passes.corrected.low < report.variants[0].pass_rate.low
        assert failures.corrected.value == pytest.approx((0.22 - 0.1) / 0.7)
        assert "corrected for the judges' errors" in report.text()


def test_the_gate_cannot_decide_once_a_judge_has_stopped_counting(tmp_path):
    saved = run_of(tmp_path / "old", rows_of("a", "p " * 9), accuracy=ACCURACY)
    new = run_of(tmp_path / "new", rows_of("a", "p " * 9), doubt="was edited")
    gate = fairtrial.report(new, gate=saved).gate
    assert (gate.exit_status, "liar counted in the saved run" in gate.result) == (3, True)


def test_results_without_a_standing_still_show_a_judge_that_did_not_count(tmp_path):
    run = run_of(tmp_path / "run", rows_of("a", "p p", judges={"liar": True}))
    assert "The judge liar was not calibrated" in fairtrial.report(run).caveats[0]
