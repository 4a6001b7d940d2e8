import csv
import io
import json

import pytest
from made_runs import changed, rows_of, write_lines, write_run

import fairtrial
from fairtrial.runner.report.export import write_csv, write_jsonl, write_predictions
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts
from fairtrial.suites.task import CaseGroup

HEADER = "variant,task,trial,passed,tokens\n"


def table(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text, newline="")
    return fairtrial.load(tmp_path / name)


def exported(write, results, *options):
    out = io.StringIO()
    write(results, out, *options)
    return out.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,t1,1E+00,1,8.3E+03\na,t2,1,0,\na,t3,1,,\n",
        HEADER + "a,t1,1,1,8300\na,t2,1,0,\na,t3,1,,\n",
        '\ufeffResults\r\n\r\nVariant;Task;Trial;Passed;Tokens\r\na;t1;1;TRUE;"8,300"\r\n;;;;\r\n'
        "a;t2;1;FALSE;N/A\r\na;t3;1;;\r\n",
        "task,variant,trial,outcome,tokens\nt1,a,1.0,Pass,8300.0\nt2,a,1,fail,\nt3,a,1,excluded,\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    found = [(row.task, row.outcome, row.tokens) for row in table(tmp_path, text).rows]
    assert found == [("t1", "pass", 8300), ("t2", "fail", None), ("t3", "excluded", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "holds no results"),
        (HEADER + "a,t,1,maybe,\n", r"csv:2: passed: expected pass or 1"),
        (HEADER + "a,t,1,0.5,\n", r"csv:2: passed: expected"),
        (HEADER + "a,t,1,1,-5\n", r"csv:2: tokens: .* equal to 0"),
        (HEADER + "a,t,1,1,8.000\n", r"csv:2: tokens: .*thousands or a fraction"),
        (HEADER + "a,,1,1,\n", r"csv:2: task: missing"),
        (HEADER + "a,t,1,1,\na,t,1,0,\n", r"csv:3: a second row for task t"),
        ("variant,task,trial,passed,tokns\na,t,1,1,5\n", "did you mean 'tokens'"),
        ("varient,task,trial,passed\na,t,1,1\n", "is 'varient' misspelt"),
        ("variant,task,trail,passed\na,t,1,1\n", "did you mean 'trial'"),
        ("variant,task,trial,passed\ra,t,1,1\ra,u,1", "csv:3: .*cut off"),
        pytest.param(
            'variant,task,trial,passed,notes\na,t,1,1,"[""a"",' + "[" * 5000 + '""]"\n',
            "csv:2: notes",
            id="deep-notes",
        ),
        ("variant,task,trial,mark\na,t,1,1\n", "csv:2: outcome: missing"),
        ("variant,task,trial,passed,outcome\na,t,1,1,fail\n", "disagree"),
    ],
)
def test_a_bad_table_names_the_place(tmp_path, text, message):
    with pytest.raises(fairtrial.InputError, match=message):
        table(tmp_path, text)


def test_json_rows_may_differ_in_their_fields(tmp_path):
    rows = [{"passed": True}, {"outcome": "fail", "tokens": 5, "mood": "good"}, {"passed": 1}]
    text = json.dumps([row | {"task": n, "variant": "a", "trial": 1} for n, row in enumerate(rows)])
    results = table(tmp_path, text, "rows.json")
    assert [(r.outcome, r.tokens) for r in results.rows] == [
        ("pass", None),
        ("fail", 5),
        ("pass", None),
    ]
    assert "not used: mood" in results.report().caveats[0]


def test_names_that_read_alike_are_pointed_out(tmp_path):
    report = table(tmp_path, HEADER + "full,caf\u00e9,1,1,\nFull,cafe\u0301,1,1,\n").report()
    assert sum("read alike" in caveat for caveat in report.caveats) == 2


def test_the_official_harnesss_report(tmp_path):
    lists = {"resolved_ids": ["a", "b"], "unresolved_ids": ["c"], "empty_patch_ids": ["d"]}
    text = json.dumps(lists | {"error_ids": ["e"], "total_instances": 10}, indent=4)
    report = table(tmp_path, text, "model.run1.json").report()
    (variant,) = report.variants
    assert (variant.name, variant.pass_rate.value) == ("model.run1", 0.5)
    assert (variant.leaderboard.rate, [entry.task for entry in report.excluded]) == (0.2, ["e"])


def test_an_official_reports_keys_may_differ_in_case_but_not_in_spelling(tmp_path):
    lists = {"Resolved_IDs": ["a"], "Unresolved_IDs": ["b"]}
    assert [r.outcome for r in table(tmp_path, json.dumps(lists), "r.json").rows] == [
        "fail",
        "pass",
    ]
    with pytest.raises(fairtrial.InputError, match="did you mean 'error_ids'"):
        table(tmp_path, json.dumps(lists | {"eror_ids": ["c"]}), "r.json")


def test_runs_that_differ_are_compared_with_that_said(tmp_path):
    rows = rows_of("full", "p f p", task_hash="h1")
    old = write_run(tmp_path / "old", rows, records=[TaskRecord(task="t000", image_id="1")])
    new = write_run(
        tmp_path / "new",
        changed(rows, lambda row: row.task == "t002", task_hash="h2"),
        records=[TaskRecord(task="t000", image_id="2")],
        limits={"timeout": 60},
        grader="g2",
    )
    report = fairtrial.load(old, new).report()
    assert [(v.name, v.tasks) for v in report.variants] == [("old/full", 2), ("new/full", 2)]
    assert "timeout (1800 and 60); graders (g1 and g2); the images of t000" in report.caveats[0]
    assert "content differs between sources: t002" in report.caveats[1]


def test_shards_of_one_variant_are_pooled(tmp_path):
    rows = rows_of("a", "p f p f")
    paths = write_run(tmp_path / "run", rows[:2]), write_lines(tmp_path / "rest.jsonl", rows[2:])
    assert [(v.name, v.tasks) for v in fairtrial.load(*paths).report().variants] == [("a", 4)]


@pytest.mark.parametrize(("write", "name"), [(write_jsonl, "e.jsonl"), (write_csv, "e.csv")])
def test_an_export_reads_back_as_the_same_report(tmp_path, write, name):
    extras = {"guards": {"loop": 1}, "metrics": {"m": 0.5}, "flags": {"net": "curl"}}
    rows = rows_of("z", "pf px ff", tokens=9, seconds=1.234, simulated=True, **extras)
    rows += rows_of("=a", "pp pf pp", tokens=0, notes=("fuzz",), failed_tests=("t[a,b]",))
    groups = {"t002": CaseGroup(category="c", set="quality-estimate", screened=False)}
    run = fairtrial.load(write_run(tmp_path / "run", rows, groups=groups, benchmark_size=9))
    again = table(tmp_path, exported(write, run), name)
    assert again.rows == rows
    assert again.report().json() == run.report().json()


def test_csv_cells_are_not_formulas(tmp_path):
    reasons = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "'=1", "\x1b[2J"]
    rows = [rows_of(f"v{n}", "f", reason=reason)[0] for n, reason in enumerate(reasons)]
    text = exported(write_csv, fairtrial.load(write_run(tmp_path / "run", rows)))
    assert [row["reason"][0] for row in csv.DictReader(io.StringIO(text))] == [*"'" * 7, "\\"]


def test_predictions_are_one_variants_one_trial(tmp_path):
    rows = rows_of("a", "pf") + rows_of("b", "pp")
    left = {row.key: Artifacts(patch=f"{row.variant}{row.trial}\r\n".encode()) for row in rows}
    results = fairtrial.load(write_run(tmp_path, rows, left))
    for chosen, option in ((results, "--variants"), (results.only(["b"]), "--trial")):
        with pytest.raises(fairtrial.InputError, match=option):
            exported(write_predictions, chosen)
    assert json.loads(exported(write_predictions, results.only(["b"]), 2)) == {
        "instance_id": "t000",
        "model_name_or_path": "b",
        "model_patch": "b2\r\n",
    }
