import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from made_runs import rows_of, write_run
from pytest import approx
from scipy import stats

import fairtrial
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.export import write_csv, write_jsonl
from fairtrial.runner.report.gate import check_gate
from fairtrial.runner.report.page import render_page

OLD = np.random.default_rng(0).random(20).round(2) / 2
NEW = OLD + np.random.default_rng(1).random(20).round(2) / 4


def scored(path, **variants):
    lines = [f"{name},t{n},1,{s}\n" for name, own in variants.items() for n, s in enumerate(own)]
    path.write_text("variant,task,trial,score\n" + "".join(lines))
    return fairtrial.load(path)


def test_a_score_alone_gives_the_outcome(tmp_path):
    rows = scored(tmp_path / "t.csv", a=[1, 0.5, "", -2]).rows
    assert [row.outcome for row in rows] == ["pass", "fail", "excluded", "fail"]
    assert [row.score for row in rows] == [1, 0.5, None, -2]


def test_the_verdict_is_of_the_score_though_nothing_passes(tmp_path):
    report = scored(tmp_path / "t.csv", old=OLD, new=NEW).report()
    found = json.loads(report.json())
    assert found["variants"][1]["score"]["value"] == approx(NEW.mean())
    assert found["variants"][1]["pass_rate"]["value"] == 0
    assert found["comparisons"][0]["delta"]["value"] == approx((NEW - OLD).mean())
    assert found["comparisons"][0]["p"] < 0.001
    assert "score [95%]" in report.text()


def test_other_ranges_take_students_t_in_their_own_units(tmp_path):
    new = OLD * 100 + np.random.default_rng(2).normal(3, 4, 20)
    results = scored(tmp_path / "t.csv", old=OLD * 100, new=new)
    (comparison,), expected = results.report().comparisons, stats.ttest_rel(new, OLD * 100)
    assert (comparison.delta.low, comparison.delta.high) == approx(expected.confidence_interval())
    assert (comparison.p, comparison.verdict) == (approx(expected.pvalue), "better")
    assert f"{comparison.delta.value:+.2f} [" in render_page(results, results.report())


def test_two_tasks_that_agree_exactly_show_nothing(tmp_path):
    report = scored(tmp_path / "t.csv", old=[3, 4], new=[5, 6]).report()
    assert report.comparisons[0].verdict == "inconclusive"


@pytest.mark.parametrize("scale", [1, 100])
def test_the_gate_sees_a_drop_in_score(tmp_path, scale):
    saved = scored(tmp_path / "old.csv", a=(OLD + 0.4) * scale)
    results = scored(tmp_path / "new.csv", a=OLD * scale)
    gate = check_gate(results, results.report().totals, saved, DecisionOptions())
    assert gate.exit_status == 1
    assert "lost 40.0 points" in gate.checks[0].note


@pytest.mark.parametrize(("write", "name"), [(write_csv, "e.csv"), (write_jsonl, "e.jsonl")])
def test_an_export_has_scores_only_if_they_say_more_than_outcomes(tmp_path, write, name):
    results, plain = scored(tmp_path / "t.csv", a=[0, 0.25, 1, ""]), io.StringIO()
    with (tmp_path / name).open("w") as out:
        write(results, out)
    assert fairtrial.load(tmp_path / name).rows == results.rows
    write(fairtrial.load(write_run(tmp_path / "run", rows_of("a", "p f x"))), plain)
    assert "score" not in plain.getvalue()


def test_an_export_is_utf_8_in_any_locale(tmp_path):
    run = write_run(tmp_path, rows_of("zoë", "p"))
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "fairtrial", "export", run, "--format", "csv"]
    assert "zoë".encode() in subprocess.check_output(command, env=ascii_only)
