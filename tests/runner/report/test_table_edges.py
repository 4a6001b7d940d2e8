import io

import pytest
from made_runs import rows_of, write_lines

import fairtrial
from fairtrial.runner.report.export import write_csv
from fairtrial.runner.report.phrases import amount

HEADER = "variant;task;trial;passed;seconds;group;note\n"


def test_thousands_and_a_decimal_comma_beside_the_users_own_columns(tmp_path):
    (tmp_path / "t.csv").write_text(HEADER + "a;t1;1;1;1 234,567;python;fine\n")
    assert [row.seconds for row in fairtrial.load(tmp_path / "t.csv").rows] == [1234.567]


def test_a_table_that_was_cut_off_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text(HEADER + "a;t1;1;1;1;;\na;t2;1")
    with pytest.raises(fairtrial.InputError, match=r"t\.csv:3: .*cut off"):
        fairtrial.load(tmp_path / "t.csv")


def test_no_separator_frees_a_formula(tmp_path):
    rows, out = rows_of("a", "f", reason="x;=1+1;@y"), io.StringIO()
    write_csv(fairtrial.load(write_lines(tmp_path / "t.jsonl", rows)), out)
    assert "x;'=1+1;'@y" in out.getvalue()
    (tmp_path / "t.csv").write_text(out.getvalue())
    assert fairtrial.load(tmp_path / "t.csv").rows == rows


def test_a_variant_that_calls_no_model_is_not_on_the_cost_front(tmp_path):
    rows = rows_of("gold", "p p", tokens=0) + rows_of("full", "p f", tokens=9)
    report = fairtrial.load(write_lines(tmp_path / "t.jsonl", rows)).report()
    assert [each.pareto for each in report.variants] == [None, True]


def test_a_small_number_keeps_its_figures():
    assert amount(2e-5) == "0.000020"
